# The bundled reimplementation of TabFlex. The result is weights/tabflex.safetensors under the run's folder.
model:
  class_path: bulkrna.modules.pfn.PriorFitting
  init_args:
    network:
      class_path: bulkrna.networks.tabflex.TabFlex
    learning_rate: 2e-3
    sensitive_rate: 3e-4
data:
  class_path: bulkrna.prior.data.SyntheticTasks
  init_args:
    # It standardises every column and has no sense of their order, so components are of little use to it.
    prior: {columns: [2, 128], genes: 0.85, components: 0.05, predictions: 0.1, cells: 30000}
stopping:
  patience: null
trainer:
  max_steps: 1500
  max_epochs: -1
  accumulate_grad_batches: 2
  gradient_clip_val: 3
  precision: 32-true
  callbacks:
    - class_path: bulkrna.training.pfn_weights.ExportWeights
