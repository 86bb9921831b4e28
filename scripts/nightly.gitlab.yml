# Copy to .gitlab-ci.yml, and add a pipeline schedule. The runner needs Rust, a GPU to itself, and a
# home folder that lasts, as the shell executor has.
nightly:
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule" || $CI_PIPELINE_SOURCE == "web"
  tags: [gpu]
  timeout: 2h
  # Two at once would disturb each other's times.
  resource_group: nightly
  script:
    - scripts/nightly reports "$HOME/coincide/history.jsonl" scalar sim cuda opencl
  artifacts:
    when: always
    paths: [reports]
    reports:
      junit: reports/*.xml
