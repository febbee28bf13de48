%%MatrixMarket matrix coordinate real general
2 3 4
1 1 2
1 2 1
2 2 1
2 3 1
