format: 1
description: A dense band that DBSCAN links into one chain of parents, hundreds long.
chain: vertex
parameters: {algorithm: dbscan, eps: 0.01, errmax: 2, min_tracks: 1}
input:
  generate:
    events: 1
    seed: 13
    parameters: {vertices: 30, spread: 0, tracks: 4000, ez_min: 1.5, ez_max: 1.5}
hashes:
  input:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    z: bab4abf5fc69b664dee38ca1298d7faa9bf5c48867ee00c7c31459d993be5421
    ez: 76a932b06e550c0eeaea12e5402d80a17dbebff79dacc69d5bd4161176fdba44
    pt: e34a1d8ba1e85ce0ec6cb7afbfa979614523f1bfc6876135c0561980f425fe88
  selection:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    selected: f403d140430e8102996776c9a75ad5739041ff4c38c9fe3e61aa3e7f3b1c8908
    variance: dbb672699f54e5098930b6c91a7054171527189c95dc712122bd50f568d6f6bc
    pt2: 0319120a0f6248ffc3c9b1d226d42ea725a5c998ed5ff3f8f8a5023d7fa61e51
  cluster_tracks:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    density: 0ec2eba0b3b3c7c9aacecf3186f1de43edfa4e62e8b3e587992d96e1888488d5
    vertex: 17bcfe1bfb03c28a38a193452aa91910b539daccdfed3630b7208f30c95e45e1
  clusters:
    offsets: 1f13cf4a9989ea4a6608cc9278599b91abac1f50f6131a9ad54c73420059b67a
    first: 2d1c3f523eff01da2ccf981a63b94580eae3c12c25da978d469605babf797937
    size: 78fa4ed2f049f50f045c5c2923a616c2bdb4258df766468cfb6f4d4c6b58dca5
  members:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    track: 26680de9ae7ca11eb4bbbba03d48e1d8a031ba07ed4a33600cefccfb9a5e12de
  fit_tracks:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    vertex: a589a33f0df4522544852a5903cdbaf4dafe71d9faadc7a9babd48b6fa857f85
  fit_vertices:
    offsets: 1f13cf4a9989ea4a6608cc9278599b91abac1f50f6131a9ad54c73420059b67a
    z: 355fd2fad4ad0a699d89dfb53c3c3e1ac2626dd0d9144d8c6e9c0cde76ed1c14
    w: 7433d0d26933ad0b1cd320a8cbaba9e9f9187fe50b07c9d2f7b5db0e6997134d
    chi2: f6d99b1ab2c7a906ccbeee539de49d4e6c570a421d13c4e145ce683fd3f24164
    ndof: 4f958c1e8a09e9be39b3ff02ee5edcb5e4ae16a350f5c96d383356d53c5ae5b1
  split_tracks:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    vertex: a589a33f0df4522544852a5903cdbaf4dafe71d9faadc7a9babd48b6fa857f85
  split_vertices:
    offsets: 1f13cf4a9989ea4a6608cc9278599b91abac1f50f6131a9ad54c73420059b67a
    first: 2d1c3f523eff01da2ccf981a63b94580eae3c12c25da978d469605babf797937
    size: 78fa4ed2f049f50f045c5c2923a616c2bdb4258df766468cfb6f4d4c6b58dca5
  refit_tracks:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    vertex: a589a33f0df4522544852a5903cdbaf4dafe71d9faadc7a9babd48b6fa857f85
  refit_vertices:
    offsets: 1f13cf4a9989ea4a6608cc9278599b91abac1f50f6131a9ad54c73420059b67a
    z: 9b68d4a2a089acc8d7f9717a8460a0589fd149ec19c66ec7e63851f28fa7bcdc
    w: 977dbc8edc48eaa976f1d5da148cbf10d6010c96bd5b54f16ad8667e067bab18
    chi2: 1c10c85d3c9496dbca4dd966d53e62daa5747e1e2375e9c724ce073dd4a42012
    ndof: 4f958c1e8a09e9be39b3ff02ee5edcb5e4ae16a350f5c96d383356d53c5ae5b1
  vertices:
    offsets: 1f13cf4a9989ea4a6608cc9278599b91abac1f50f6131a9ad54c73420059b67a
    z: 9b68d4a2a089acc8d7f9717a8460a0589fd149ec19c66ec7e63851f28fa7bcdc
    w: 977dbc8edc48eaa976f1d5da148cbf10d6010c96bd5b54f16ad8667e067bab18
    chi2: 1c10c85d3c9496dbca4dd966d53e62daa5747e1e2375e9c724ce073dd4a42012
    ndof: 4f958c1e8a09e9be39b3ff02ee5edcb5e4ae16a350f5c96d383356d53c5ae5b1
    ptv2: 315dbebf33f3f54bcd19a771f23a8b36d286398423aa4c21ddfe989edd337283
    rank: 8d3a7bb4f24bc01de6545d2459ac36756e63a0e6fd2f720cc7e4af018149e0d3
  tracks:
    offsets: 1d2df13a87df1ad4187dbeaed710baf931c51542cfda3d40b415efbda204b2c9
    vertex: a589a33f0df4522544852a5903cdbaf4dafe71d9faadc7a9babd48b6fa857f85
