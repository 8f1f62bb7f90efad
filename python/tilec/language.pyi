from tilec import symbols as _symbols
from tilec._builtins import *  # noqa: F403

A = _symbols.A
B = _symbols.B
C = _symbols.C
D = _symbols.D
E = _symbols.E
F = _symbols.F
G = _symbols.G
H = _symbols.H
I = _symbols.I
J = _symbols.J
K = _symbols.K
L = _symbols.L
M = _symbols.M
N = _symbols.N
O = _symbols.O
P = _symbols.P
Q = _symbols.Q
R = _symbols.R
S = _symbols.S
T = _symbols.T
U = _symbols.U
V = _symbols.V
W = _symbols.W
X = _symbols.X
Y = _symbols.Y
Z = _symbols.Z
