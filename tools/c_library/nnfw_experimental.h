/* onert declares the calls for names and signatures here. Ours are all in one header. */
#include "nnfw.h"
