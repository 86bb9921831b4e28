format: 1
description: More events than any group has work-items.
chain: vertex
parameters: {errmax: 0.03}
input:
  generate:
    events: 1100
    seed: 8
    parameters: {vertices: 1, tracks_per_vertex: 2}
hashes:
  input:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    z: 50fd3897901ed054b91482c2a13f18265ab1e69392c749cb4fbd76a37f20f499
    ez: 43172120a58d713c9e03289e1310d85d5697b29ec67aad893cd54a517b8e77f6
    pt: aef1401965ee1b74a638906f70d6cfa8f5775e32294b59588cd44f22e85b1a5b
  selection:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    selected: b27608742fba35e0f91213e7b586659d17227e4370ee6b922aa9c0ddbfc6dd43
    variance: 9c82ce912aaa8bc66b9ffc98dfd3a239e93b36872b2a8273064b69415f739ba1
    pt2: 41e9ef1bc944bb4489588112a86cab0c04d2ff1dbae780eb1ef70a3715f9c754
  cluster_tracks:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    density: ec86b1909bbef1558218dc5e715d2211eb6e236a14600cbb1eecf598c1eabebc
    vertex: d11147af7d920648c2567c81281d0a7499d0fe0ab2ff28ed668b2a4a70ae17ab
  clusters:
    offsets: 3defb8205fbad83186397098f15f2e767cad9040b87a5c76c679cde8a4209fac
    first: 336e12e6d4d92aaaea5aa0d48e5031f21781957bf42c8a4faef5e98f946cbbfe
    size: 1c78ebd086e2b4af46b4e42bae05da0fbb5b9eed7593e6f9df60db7e1f964edd
  members:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    track: 80e89dc5a958777eeeea82e6729edc0b8af0f037dc4341699095cafded66ff77
  fit_tracks:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    vertex: d11147af7d920648c2567c81281d0a7499d0fe0ab2ff28ed668b2a4a70ae17ab
  fit_vertices:
    offsets: 3defb8205fbad83186397098f15f2e767cad9040b87a5c76c679cde8a4209fac
    z: aeb87cb24b14b25be60b792cc9c455dfce3ab0b7fe63db92a049c8f61877ffb5
    w: db88c9a62dc46e6af9a543eb35b7e0a83098bf083187b659fbcf9fc8f419d7c8
    chi2: 7f87dfb2c8277747b2c75312ddb1d6648c46c834d60e70a626bb72e4c6c12fb2
    ndof: 4bcac0fdbf1dd8b521b46d802c88b5c951b0f495e649fef29c1e576b1ca39158
  split_tracks:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    vertex: d11147af7d920648c2567c81281d0a7499d0fe0ab2ff28ed668b2a4a70ae17ab
  split_vertices:
    offsets: 3defb8205fbad83186397098f15f2e767cad9040b87a5c76c679cde8a4209fac
    first: 336e12e6d4d92aaaea5aa0d48e5031f21781957bf42c8a4faef5e98f946cbbfe
    size: 1c78ebd086e2b4af46b4e42bae05da0fbb5b9eed7593e6f9df60db7e1f964edd
  refit_tracks:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    vertex: d11147af7d920648c2567c81281d0a7499d0fe0ab2ff28ed668b2a4a70ae17ab
  refit_vertices:
    offsets: 3defb8205fbad83186397098f15f2e767cad9040b87a5c76c679cde8a4209fac
    z: aeb87cb24b14b25be60b792cc9c455dfce3ab0b7fe63db92a049c8f61877ffb5
    w: db88c9a62dc46e6af9a543eb35b7e0a83098bf083187b659fbcf9fc8f419d7c8
    chi2: 7f87dfb2c8277747b2c75312ddb1d6648c46c834d60e70a626bb72e4c6c12fb2
    ndof: 4bcac0fdbf1dd8b521b46d802c88b5c951b0f495e649fef29c1e576b1ca39158
  vertices:
    offsets: 3defb8205fbad83186397098f15f2e767cad9040b87a5c76c679cde8a4209fac
    z: aeb87cb24b14b25be60b792cc9c455dfce3ab0b7fe63db92a049c8f61877ffb5
    w: db88c9a62dc46e6af9a543eb35b7e0a83098bf083187b659fbcf9fc8f419d7c8
    chi2: 7f87dfb2c8277747b2c75312ddb1d6648c46c834d60e70a626bb72e4c6c12fb2
    ndof: 4bcac0fdbf1dd8b521b46d802c88b5c951b0f495e649fef29c1e576b1ca39158
    ptv2: 46329935291cd6acecdf281d70a577080798c3ca58a2dcabd2260a7c9714cf38
    rank: 3a9d56378b12f4bca68daa1340d85c9b79e16a40089b37bcd34da7deab33ee03
  tracks:
    offsets: c8be207d06a726f479b05c5ed9134520d313deffe4cea3deb745eebf7ed6c668
    vertex: d11147af7d920648c2567c81281d0a7499d0fe0ab2ff28ed668b2a4a70ae17ab
