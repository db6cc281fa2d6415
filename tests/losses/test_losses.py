import pytest
import torch
from torch.nn import functional as F

from custom_components.errors import UserError
from custom_components.labels import IGNORE, NOT_EDEMA, UNDIVIDED
from custom_components.losses import BoundaryTerm, Comparison, CrossEntropyTerm, DiceTerm, DWCLoss, FocalTerm, JointLoss


@pytest.fixture
def case():
    torch.manual_seed(0)
    return torch.randn(2, 4, 3, 6, 9, requires_grad=True), torch.randint(4, (2, 1, 3, 6, 9), dtype=torch.uint8)


def one_hot(label):
    return F.one_hot(label[:, 0].long(), 4).movedim(-1, 1).float()


def test_terms_follow_their_definitions(case):
    from monai.losses import DiceLoss

    logits, label = case
    pair, p, target = Comparison(logits, label), logits.softmax(1), one_hot(label)
    edges = [F.avg_pool3d(x, 3, 1, 1) - x for x in (p, target)]
    dice = DiceLoss(include_background=False, batch=True, smooth_nr=1, smooth_dr=1)
    torch.testing.assert_close(CrossEntropyTerm()(pair), F.cross_entropy(logits, label[:, 0].long()))
    torch.testing.assert_close(DiceTerm(smooth=1)(pair), dice(p, target))
    torch.testing.assert_close(FocalTerm(scale=1)(pair), (-((1 - p) ** 2) * p.log() * target).mean())
    torch.testing.assert_close(BoundaryTerm(scale=1)(pair), F.mse_loss(*edges))


@pytest.mark.parametrize("name", list(DWCLoss().terms))
def test_each_term_has_a_gradient_that_spares_ignored_voxels_and_is_zero_when_right(case, name):
    (logits, label), term = case, DWCLoss().terms[name]
    assert term(Comparison(30 * one_hot(label), label)) < 1e-4
    label[..., :4] = IGNORE
    (gradient,) = torch.autograd.grad(term(Comparison(logits, label)), logits)
    assert gradient[..., :4].abs().max() < 1e-8 < 1e-5 < gradient[..., 4:].abs().max()


@pytest.mark.parametrize(("value", "allowed"), [(UNDIVIDED, {1, 2}), (NOT_EDEMA, {0, 1, 3}), (IGNORE, {0, 1, 2, 3})])
def test_an_open_label_costs_nothing_for_the_classes_that_it_allows(value, allowed):
    label = torch.full((1, 1, 5, 8), value, dtype=torch.uint8)
    free = {c for c in range(4) if DWCLoss()(30 * one_hot(torch.full_like(label, c)), label) < 1e-3}
    assert free == allowed


def test_the_schedule_follows_the_trend_never_goes_back_and_is_in_the_state(case):
    (logits, label), loss = case, DWCLoss(momentum=0.8)
    right = 30 * one_hot(label)
    loss(logits, label), loss(right, label)
    assert set(loss.weights.values()) == {1}
    for _ in range(40):
        loss(right, label)
    for _ in range(10):
        loss(logits, label)
    restored = DWCLoss()
    restored.load_state_dict(loss.state_dict())
    last = {"dice": 0.2, "cross_entropy": 0.2, "boundary": 0.3, "focal": 0.3, "ranking": 0.1}
    assert restored.weights == pytest.approx(last)


def test_users_add_terms_and_stages(case):
    terms = {"mine": lambda pair: pair.probabilities.mean()}
    loss = DWCLoss(terms=terms, schedule=[{"below": 1, "weights": {"mine": 8}}])
    assert [loss(*case).item(), loss(*case).item()] == pytest.approx([0.25, 2])
    with pytest.raises(UserError, match="mien"):
        DWCLoss(terms=terms, schedule=[{"below": 1, "weights": {"mien": 8}}])


def test_joint_loss_is_a_convex_sum(case):
    (logits, label), loss = case, DWCLoss(terms={"dice": DiceTerm()})
    expected = 0.8 * loss(logits[:1], label[:1]) + 0.2 * loss(logits[1:], label[1:])
    torch.testing.assert_close(JointLoss(loss, labelled=1, labelled_weight=0.8)(logits, label), expected)
