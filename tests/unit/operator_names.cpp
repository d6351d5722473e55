// Prints the operator's name for each of PyTorch's structure names on standard input: by the table
// in the file that is given, or else by the one that is built in.
#include <iostream>

#include "base/files.h"
#include "report/frameworks/aten_names.h"

int main(int argc, char** argv) {
  const std::string table = argc > 1 ? sprof::read_file(argv[1]).value_or("") : "";
  const sprof::report::AtenNames given(table);
  for (std::string name; std::cin >> name;)
    std::cout << (argc > 1 ? given.operator_of(name) : sprof::report::operator_name(name)) << '\n';
}
