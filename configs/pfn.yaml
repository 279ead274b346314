# The bundled TabPFN regressor. Add `--config configs/pfn_classifier.yaml` for the classifier.
# The result is weights/regressor.safetensors under the run's folder, which --weights takes.
model:
  class_path: bulkrna.modules.pfn.PriorFitting
  init_args:
    network:
      class_path: bulkrna.networks.tabpfn.SmallTabPFN
      init_args:
        task: regression
data:
  class_path: bulkrna.prior.data.SyntheticTasks
stopping:
  patience: null
trainer:
  max_steps: 10000
  max_epochs: -1
  accumulate_grad_batches: 2
  gradient_clip_val: 3
  # Matrices this small gain nothing from bfloat16 on a CPU.
  precision: 32-true
  callbacks:
    - class_path: bulkrna.training.pfn_weights.ExportWeights
