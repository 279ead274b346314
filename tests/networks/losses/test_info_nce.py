import math

import numpy as np
import pytest
import torch

from bulkrna.networks.losses.info_nce import info_nce


def test_equals_a_sum_written_out():
    first, second = np.random.default_rng(0).normal(size=(2, 6, 4))

    def weight(a, b):
        return math.exp(a @ b / np.linalg.norm(a) / np.linalg.norm(b) / 0.1)

    terms = [
        -math.log(weight(anchors[i], others[i]) / sum(weight(anchors[i], other) for other in others))
        for anchors, others in ((first, second), (second, first))
        for i in range(6)
    ]
    assert info_nce(torch.tensor(first), torch.tensor(second), 0.1) == pytest.approx(np.mean(terms), rel=1e-5)


def test_identical_samples_cost_the_log_of_their_number():
    assert info_nce(torch.ones(5, 3), torch.ones(5, 3), 0.1) == pytest.approx(math.log(5))
