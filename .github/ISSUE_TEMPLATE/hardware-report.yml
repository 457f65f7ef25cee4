name: A hardware report
description: Two commands that show whether whichgpu is right on your machine. Windows, Macs and APUs help most
title: "Hardware report: "
body:
  - type: markdown
    attributes:
      value: >-
        Both outputs have your GPUs' UUIDs, and no user name, home folder, host name or command line.
        If you can, load a model first and leave it idle for five minutes: that is when figures differ most.
  - type: textarea
    id: recording
    attributes:
      label: Recording
      description: Run `whichgpu record -o gpus.json`, and attach the file.
    validations:
      required: true
  - type: textarea
    id: vendor-figure
    attributes:
      label: The vendor's figure for memory in use
      description: |
        Read it straight after the recording.

        | GPU | Where |
        |---|---|
        | NVIDIA card | `nvidia-smi --query-gpu=name,memory.used,memory.total --format=csv` |
        | GB10 or Jetson | `free -m` |
        | AMD on Linux | `amd-smi metric --mem-usage`, or `rocm-smi --showmeminfo vram gtt` |
        | Intel on Linux | the memory bar of `sudo nvtop` |
        | any on Windows | Task Manager, Performance, GPU: both dedicated and shared memory |
        | a Mac | Activity Monitor, Memory: Memory Used, and the size of the model that is loaded |
      render: text
    validations:
      required: true
  - type: textarea
    id: test
    attributes:
      label: Test
      description: The output of `whichgpu test --json`. It takes a few seconds, and can run beside a model. On a Mac, "not tested" is expected.
      render: json
    validations:
      required: true
