"""An (m, n, k) for each way that csrc/cpu/matmul/plan.cpp can go, ragged in every dimension."""

SHAPES = {
    "blocks": (75, 301, 530),
    "shallow": (301, 203, 3),
    "tall": (4201, 3, 5),
    "wide": (3, 4201, 37),
    "few_rows": (5, 701, 300),
    "few_columns": (701, 5, 300),
    "vector_matrix": (1, 4203, 70),
    "matrix_vector": (67, 1, 4300),
    "two_rows": (2, 67, 4300),
    "few_lines": (3, 2, 40_003),
    "dot": (1, 1, 150_001),
    "deep": (19, 21, 3001),
}
