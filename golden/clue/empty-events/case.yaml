format: 1
description: Events with no points.
chain: clue
input:
  generate:
    events: 3
    seed: 1
    parameters: {points: 0}
hashes:
  input:
    offsets: e572dff82304700b856a555ac3a4558d0df3646a3727816500270a93c66aac1e
    x: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    y: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    layer: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    weight: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
  densities:
    offsets: e572dff82304700b856a555ac3a4558d0df3646a3727816500270a93c66aac1e
    rho: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
  nearest_higher:
    offsets: e572dff82304700b856a555ac3a4558d0df3646a3727816500270a93c66aac1e
    delta: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    nearest: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
  points:
    offsets: e572dff82304700b856a555ac3a4558d0df3646a3727816500270a93c66aac1e
    rho: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    delta: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    nearest: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    seed: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
    cluster: af1349b9f5f9a1a6a0404dea36dcc9499bcb25c9adc112b7cc9a93cae41f3262
