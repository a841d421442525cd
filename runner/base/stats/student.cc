#include "runner/base/stats/student.h"

#include <boost/math/distributions/students_t.hpp>

namespace assay {

double StudentQuantile(double degrees_of_freedom, double chance) {
  return quantile(complement(boost::math::students_t(degrees_of_freedom), chance));
}

}  // namespace assay
