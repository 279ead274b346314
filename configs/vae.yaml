# The variational autoencoder, started at the principal components. The paper's is in configs/paper/.
#   python train.py fit --config configs/vae.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.vae.VAE
  init_args:
    width: 500
data:
  class_path: bulkrna.training.data.AnnDataModule
trainer:
  max_epochs: 200
