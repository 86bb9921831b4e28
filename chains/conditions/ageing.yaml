# A detector that goes from new to aged within a run. The interval between is their mean.
format: 1
intervals:
  - first_lumi: 0
    last_lumi: 0
    timing: &timing {min_son: 10, max_son: 10000, noise_term: 5.5, constant_term: 0.02}
    ee:
      weights: &ee_weights [8.894541, 10.937907, 10.937907, 10.937907, 10.937907, 10.937907, 10.937907,
        10.937907, 10.937907, 10.932882, 10.932882, 10.937907, 10.937907, 10.938169,
        10.938169, 10.938169, 10.938169, 10.938169, 10.938169, 10.938169, 10.938169,
        10.938169, 10.938169, 10.938169, 10.938169, 10.938169, 10.938169, 32.332097]
      thickness: [0.77, 0.77, 0.77]
      cce: [1, 1, 1]
      noise_fc: [0.33643063, 0.33643063, 0.2563281] # 2100, 2100 and 1600 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
    hadronic:
      weights: &hadronic_weights [51.574301, 51.444192, 51.444192, 51.444192, 51.444192, 51.444192, 51.444192,
        51.444192, 51.444192, 51.444192, 51.444192, 69.513118, 87.582044, 87.582044,
        87.582044, 87.582044, 87.582044, 87.214571, 86.888309, 86.92952, 86.92952,
        86.92952]
      thickness: [0.84, 0.84, 0.84]
      cce: [1, 1, 1]
      noise_fc: [0.33643063, 0.33643063, 0.2563281] # 2100, 2100 and 1600 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
  - first_lumi: 1
    last_lumi: 1
    timing: *timing
    ee:
      weights: *ee_weights
      thickness: [0.77, 0.77, 0.77]
      cce: [0.75, 0.75, 0.85]
      noise_fc: [0.36046138, 0.34844601, 0.26834348] # 2250, 2175 and 1675 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
    hadronic:
      weights: *hadronic_weights
      thickness: [0.84, 0.84, 0.84]
      cce: [0.75, 0.75, 0.85]
      noise_fc: [0.36046138, 0.34844601, 0.26834348] # 2250, 2175 and 1675 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
  - first_lumi: 2
    timing: *timing
    ee:
      weights: *ee_weights
      thickness: [0.77, 0.77, 0.77]
      cce: [0.5, 0.5, 0.7]
      noise_fc: [0.38449214, 0.36046138, 0.28035885] # 2400, 2250 and 1750 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
    hadronic:
      weights: *hadronic_weights
      thickness: [0.84, 0.84, 0.84]
      cce: [0.5, 0.5, 0.7]
      noise_fc: [0.38449214, 0.36046138, 0.28035885] # 2400, 2250 and 1750 electrons
      fc_per_mip: [2.06, 3.43, 5.15]
