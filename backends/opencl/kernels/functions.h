// Elementwise functions of vectors, named after the kinds in ops/elementwise.py. The backend takes an op if its
// macro is here. Unary functions get their parameters as p and q.

#define UNIT_INTERVAL(x) BOUNDED(x, (Vector)0, (Vector)1)

#define UNARY_Identity(x, p, q) (x)
#define UNARY_Abs(x, p, q) fabs(x)
#define UNARY_Ceil(x, p, q) ceil(x)
#define UNARY_Cos(x, p, q) cos(x)
#define UNARY_Elu(x, p, q) (x < 0.0f ? p * expm1(x) : x)
#define UNARY_Erf(x, p, q) erf(x)
#define UNARY_Exp(x, p, q) exp(x)
#define UNARY_Floor(x, p, q) floor(x)
#define UNARY_Gelu(x, p, q) (0.5f * x * (1.0f + erf(x * M_SQRT1_2_F)))
#define UNARY_GeluTanh(x, p, q) (x / (1.0f + exp(-M_2_SQRTPI_F * M_SQRT2_F * (x + 0.044715f * x * x * x))))
#define UNARY_HardSigmoid(x, p, q) UNIT_INTERVAL(p * x + q)
#define UNARY_HardSwish(x, p, q) (x * UNIT_INTERVAL((x + 3.0f) * (1.0f / 6)))
#define UNARY_LeakyRelu(x, p, q) (x < 0.0f ? p * x : x)
#define UNARY_Log(x, p, q) log(x)
#define UNARY_Logistic(x, p, q) (1.0f / (1.0f + exp(-x)))
#define UNARY_Neg(x, p, q) (-x)
#define UNARY_Round(x, p, q) rint(x)
#define UNARY_Rsqrt(x, p, q) rsqrt(x)
#define UNARY_Sign(x, p, q) (x != x ? x : sign(x))
#define UNARY_Sin(x, p, q) sin(x)
#define UNARY_Sqrt(x, p, q) sqrt(x)
#define UNARY_Square(x, p, q) (x * x)
#define UNARY_Swish(x, p, q) (x / (1.0f + exp(-x)))
#define UNARY_Tanh(x, p, q) tanh(x)

// These serve integers as well.
#define BINARY_Add(a, b) (a + b)
#define BINARY_Maximum(a, b) (a > b || a != a ? a : b)
#define BINARY_Minimum(a, b) (a < b || a != a ? a : b)
#define BINARY_Mul(a, b) (a * b)
#define BINARY_PRelu(a, b) (a < (NUMBER)0 ? a * b : a)
#define BINARY_SquaredDifference(a, b) ((a - b) * (a - b))
#define BINARY_Sub(a, b) (a - b)

// A true comparison of vectors is -1.
#define TRUTH(comparison) CONVERT(NUMBER, abs(comparison))
#define BINARY_Equal(a, b) TRUTH(a == b)
#define BINARY_Greater(a, b) TRUTH(a > b)
#define BINARY_GreaterEqual(a, b) TRUTH(a >= b)
#define BINARY_Less(a, b) TRUTH(a < b)
#define BINARY_LessEqual(a, b) TRUTH(a <= b)
#define BINARY_NotEqual(a, b) TRUTH(a != b)

// One program serves the four commonest, in the order of layers/elementwise.py.
#define ARITHMETIC(a, b) (which == 0 ? a + b : which == 1 ? a - b : which == 2 ? a * b : a / b)

// Of integers these can fail, which only the host can report.
#define FLOAT_BINARY_Atan2(a, b) atan2(a, b)
#define FLOAT_BINARY_Pow(a, b) pow(a, b)
