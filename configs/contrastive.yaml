# Contrastive learning, with the paper's settings.
#   python train.py fit --config configs/contrastive.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.contrastive.Contrastive
  init_args:
    width: 500
    noise: 0.1
    gene_dropout: 0.1
    scaling: [0.8, 1.2]
    temperature: 0.1
data:
  class_path: bulkrna.training.data.AnnDataModule
trainer:
  max_epochs: 200
