format: 1
chain: calibration
parameters: {gain: 0.37}
input: {file: hits.csv}
golden: reference
