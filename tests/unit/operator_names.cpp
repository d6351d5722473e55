// Prints the operator's name for each of PyTorch's structure names on standard input.
#include "report/frameworks/operator_names.h"

#include <iostream>

int main() {
  for (std::string name; std::cin >> name;) std::cout << sprof::report::operator_name(name) << '\n';
}
