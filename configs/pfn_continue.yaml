# Continue from the bundled weights, on tasks drawn from your own unlabelled samples. Goes after
# configs/pfn.yaml (and configs/pfn_classifier.yaml) or configs/tabflex.yaml, with --data.source.path FILE.
# For a VAE, add --data.source bulkrna.training.pfn_sources.VAERows and give its checkpoint as the path.
model:
  init_args:
    learning_rate: 5e-4
    sensitive_rate: 1e-4
data:
  init_args:
    source:
      class_path: bulkrna.training.pfn_sources.CorpusRows
trainer:
  max_steps: 2000
  callbacks:
    - class_path: bulkrna.training.pfn_weights.StartFrom
      init_args:
        path: bundled
    - class_path: bulkrna.training.pfn_weights.ExportWeights
