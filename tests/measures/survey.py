"""The 76 binary measures as the literature defines them, evaluated by NumPy."""

import numpy as np

# Name, D for a distance, Z if a pair with nothing in common can win, the value at
# (a, b, c, d) = (3, 2, 4, 11), and the formula.
TABLE = """
jaccard                S   0.333333  a/(a+b+c)
dice                   S        0.5  2*a/(p+q)
czekanowski            S        0.5  2*a/(p+q)
jaccard_3w             S        0.6  3*a/(3*a+b+c)
nei_li                 S        0.5  2*a/(p+q)
sokal_sneath_1         S        0.2  a/(a+2*(b+c))
sokal_michener         SZ       0.7  (a+d)/n
sokal_sneath_2         SZ  0.823529  2*(a+d)/(n+a+d)
rogers_tanimoto        SZ  0.538462  (a+d)/(n+b+c)
faith                  SZ     0.425  (a+d/2)/n
gower_legendre         SZ  0.823529  (a+d)/(a+d+(b+c)/2)
intersection           S          3  a
inner_product          SZ        14  a+d
russell_rao            S       0.15  a/n
hamming                DZ         6  b+c
euclid                 DZ   2.44949  sqrt(b+c)
squared_euclid         DZ         6  b+c
canberra               DZ         6  b+c
manhattan              DZ         6  b+c
mean_manhattan         DZ       0.3  (b+c)/n
cityblock              DZ         6  b+c
minkowski              DZ         6  b+c
vari                   DZ     0.075  (b+c)/(4*n)
size_difference        DZ      0.09  (b+c)**2/n**2
shape_difference       DZ      0.29  (n*(b+c)-(b-c)**2)/n**2
pattern_difference     DZ      0.08  4*b*c/n**2
lance_williams         D        0.5  (b+c)/(p+q)
bray_curtis            D        0.5  (b+c)/(p+q)
hellinger              D    1.40415  2*sqrt(1-a/sqrt(p*q))
chord                  D   0.992882  sqrt(2-2*a/sqrt(p*q))
cosine                 S   0.507093  a/sqrt(p*q)
gilbert_wells          S   0.538997  ln(n*a/(p*q))
ochiai_1               S   0.507093  a/sqrt(p*q)
forbes_1               S    1.71429  n*a/(p*q)
fossum                 SZ   3.57143  n*(a-0.5)**2/(p*q)
sorgenfrei             S   0.257143  a**2/(p*q)
mountford              S   0.176471  a/(a*(b+c)/2+b*c)
otsuka                 S   0.507093  a/sqrt(p*q)
mcconnaughey           S  0.0285714  (a**2-b*c)/(p*q)
tarwid                 S   0.263158  (n*a-p*q)/(n*a+p*q)
kulczynski_2           S   0.514286  (a/p+a/q)/2
driver_kroeber         S   0.514286  (a/p+a/q)/2
johnson                S    1.02857  a/p+a/q
dennis                 SZ  0.944911  t/sqrt(n*p*q)
simpson                S        0.6  a/min(p,q)
braun_blanquet         S   0.428571  a/max(p,q)
fager_mcgowan          SZ   0.31811  a/sqrt(p*q)-0.5/sqrt(max(p,q))
forbes_2               SZ  0.384615  t/(n*min(p,q)-p*q)
sokal_sneath_4         SZ  0.652015  (a/p+a/q+d/(b+d)+d/(c+d))/4
gower                  SZ  0.169464  (a+d)/sqrt(m)
pearson_1              SZ    1.8315  n*t**2/m
pearson_2              SZ  0.289642  sqrt(t**2/(m+t**2))
pearson_3              S   0.122087  sqrt(phi/(n+phi))
pearson_heron_1        SZ  0.302614  t/sqrt(m)
pearson_heron_2        S   0.509249  cos(pi*sqrt(b*c)/(sqrt(a*d)+sqrt(b*c)))
sokal_sneath_3         SZ   2.33333  (a+d)/(b+c)
sokal_sneath_5         S    0.39945  a*d/sqrt(m)
cole                   S   0.384615  t/w
stiles                 SZ  -0.18089  log10(n*(abs(t)-n/2)**2/m)
ochiai_2               S    0.39945  a*d/sqrt(m)
yule_q                 S   0.609756  t/(a*d+b*c)
yule_q_distance        D   0.390244  2*b*c/(a*d+b*c)
yule_w                 S   0.340154  (sqrt(a*d)-sqrt(b*c))/(sqrt(a*d)+sqrt(b*c))
kulczynski_1           S        0.5  a/(b+c)
tanimoto               S   0.333333  a/(a+b+c)
dispersion             SZ    0.0625  t/n**2
hamann                 SZ       0.4  (a+d-b-c)/n
michael                SZ  0.431034  4*t/((a+d)**2+(b+c)**2)
goodman_kruskal        SZ 0.0833333  (g-h)/(2*n-h)
anderberg              SZ     0.025  (g-h)/(2*n)
baroni_urbani_buser_1  S    0.59307  (sqrt(a*d)+a)/(sqrt(a*d)+a+b+c)
baroni_urbani_buser_2  S   0.186141  (sqrt(a*d)+a-b-c)/(sqrt(a*d)+a+b+c)
peirce                 SZ  0.212121  (a*b+b*c)/(a*b+2*b*c+c*d)
eyraud                 SZ    1.4652  n**2*t/m
tarantula              S       2.25  a*(c+d)/(c*p)
ample                  S       2.25  abs(a*(c+d)/(c*p))
"""
SURVEY = {
    name: (kind, float(value), formula)
    for name, kind, value, formula in map(str.split, TABLE.strip().splitlines())
}
SURVEY["pearson_3"] = ("S", 0.122087, "sqrt(max(phi,0)/(n+phi))")  # 0 below chance
FUNCTIONS = {"ln": np.log, "min": np.minimum, "max": np.maximum}


def textbook(formula, a, b, c, d):
    n, p, q, t = a + b + c + d, a + b, a + c, a * d - b * c
    m = p * q * (n - p) * (n - q)
    w = np.where(t >= 0, p * (b + d), np.where(a <= d, p * q, (b + d) * (c + d)))
    g = np.maximum(a, b) + np.maximum(c, d) + np.maximum(a, c) + np.maximum(b, d)
    h = np.maximum(p, n - p) + np.maximum(q, n - q)
    names = dict(zip("abcdnpqtmwgh", (a, b, c, d, n, p, q, t, m, w, g, h), strict=True))
    with np.errstate(all="ignore"):
        return eval(formula, vars(np) | FUNCTIONS, names | {"phi": t / np.sqrt(m)})


def cells(ones):
    """a, b, c and d for every pair of rows of a 0/1 matrix."""
    zeros = 1 - ones
    return ones @ ones.T, ones @ zeros.T, zeros @ ones.T, zeros @ zeros.T
