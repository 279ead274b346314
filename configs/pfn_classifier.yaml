# The bundled TabPFN classifier. Goes after configs/pfn.yaml.
model:
  init_args:
    network:
      init_args:
        task: classification
        members: 4
