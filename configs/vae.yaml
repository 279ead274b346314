# The variational autoencoder. It exports its mean; --model.sampling_seed 0 samples as the paper does.
#   python train.py fit --config configs/vae.yaml --data.path FILE --trainer.default_root_dir DIR
model:
  class_path: bulkrna.modules.vae.VAE
  init_args:
    width: 500
    beta: 0.1
    learning_rate: 5.0e-4
data:
  class_path: bulkrna.training.data.AnnDataModule
trainer:
  max_epochs: 200
