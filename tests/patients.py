"""A tiny cohort with survival times, for tests."""

import numpy as np

from bulkrna.cohort.simulation import simulate


def simulated_patients(n_samples, n_genes):
    """Simulated samples whose donors' hazard rises with their age, which the genes show."""
    cohort = simulate(n_samples, n_genes, seed=0)
    donors, rng = cohort.obs.groupby("donor", observed=True), np.random.default_rng(0)
    age_d, donor_n = donors["age"].mean().to_numpy(float), donors.ngroup().to_numpy()
    death_d = 40 * rng.exponential(np.exp(-1.5 * (age_d - age_d.mean()) / age_d.std()))
    lost_d = rng.uniform(1, 100, len(age_d))
    cohort.obs["months"] = np.minimum(death_d, lost_d)[donor_n].round(1)
    cohort.obs["status"] = np.where(death_d < lost_d, "Dead", "Alive")[donor_n]
    return cohort
