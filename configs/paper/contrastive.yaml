# Contrastive learning, with the paper's network and settings.
#   python train.py fit --config configs/paper/contrastive.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.contrastive.Contrastive
  init_args:
    network: paper
    width: 500
    noise: 0.1
    gene_dropout: 0.1
    scaling: [0.8, 1.2]
    temperature: 0.1
data:
  class_path: bulkrna.training.data.AnnDataModule
  init_args:
    n_genes: 10000
trainer:
  max_epochs: 200
stopping:
  patience: 15
