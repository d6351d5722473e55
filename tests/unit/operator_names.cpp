// Prints the operator's name for each of PyTorch's structure names on standard input.
#include <iostream>

#include "report/pytorch/names.h"

int main() {
  for (std::string name; std::cin >> name;) std::cout << sprof::report::operator_name(name) << '\n';
}
