#include "symbolizer/elf_file.h"

#include <elfutils/libdwelf.h>
#include <gelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/files.h"
#include "base/text.h"

namespace sprof::symbolizer {

std::unique_ptr<ElfFile> ElfFile::open(const std::string& path) {
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->fd_ = open_regular_file(path);
  struct stat status {};
  if (!file->fd_ || ::fstat(file->fd_.get(), &status) != 0) return nullptr;
  file->modified_ns_ = to_ns(status.st_mtim);
  file->inode_ = {status.st_dev, status.st_ino};
  elf_version(EV_CURRENT);
  file->elf_ = elf_begin(file->fd_.get(), ELF_C_READ_MMAP, nullptr);
  if (!file->parse()) return nullptr;
  elf_cntl(file->elf_, ELF_C_FDREAD);
  file->fd_ = keep_if_plentiful(std::move(file->fd_));
  file->path_ = path;
  file->drop_resident_pages();
  return file;
}

std::unique_ptr<ElfFile> ElfFile::own_vdso() {
  const auto* header = to_pointer<const Elf64_Ehdr>(::getauxval(AT_SYSINFO_EHDR));
  if (header == nullptr) return nullptr;
  return from_image({reinterpret_cast<const char*>(header),
                     header->e_shoff + size_t{header->e_shnum} * header->e_shentsize});
}

std::unique_ptr<ElfFile> ElfFile::from_image(std::string image) {
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->image_ = std::move(image);
  elf_version(EV_CURRENT);
  file->elf_ = elf_memory(file->image_.data(), file->image_.size());
  return file->parse() ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() { elf_end(elf_); }

bool ElfFile::parse() {
  GElf_Ehdr header;
  if (elf_ == nullptr || gelf_getclass(elf_) != ELFCLASS64 ||
      gelf_getehdr(elf_, &header) == nullptr) {
    return false;
  }
  size_t size = 0;
  const char* image = elf_rawfile(elf_, &size);
  if (image == nullptr) return false;
  bytes_ = text_bytes({image, size});
  entry_ = ElfAddress(header.e_entry);
  GElf_Phdr segment;
  for (int i = 0; i < header.e_phnum && gelf_getphdr(elf_, i, &segment) != nullptr; ++i) {
    segments_.push_back(segment);
  }
  size_t names = 0;
  elf_getshdrstrndx(elf_, &names);
  GElf_Shdr entry;
  for (size_t i = 0; gelf_getshdr(elf_getscn(elf_, i), &entry) != nullptr; ++i) {
    const char* name = elf_strptr(elf_, names, entry.sh_name);
    sections_.push_back(entry);
    section_names_.emplace_back(name != nullptr ? name : "");
  }
  const void* id = nullptr;
  if (const ssize_t id_size = dwelf_elf_gnu_build_id(elf_, &id); id_size > 0) {
    build_id_ = to_hex({static_cast<const std::byte*>(id), static_cast<size_t>(id_size)});
  }
  return true;
}

const Elf64_Shdr* ElfFile::section(std::string_view name) const {
  const auto found = std::ranges::find(section_names_, name);
  if (found == section_names_.end()) return nullptr;
  const Elf64_Shdr& entry = sections_[static_cast<size_t>(found - section_names_.begin())];
  return entry.sh_type != SHT_NOBITS ? &entry : nullptr;
}

Bytes ElfFile::contents(const Elf64_Shdr& section) const {
  return slice(bytes_, section.sh_offset, section.sh_size);
}

MappedSymbols ElfFile::symbols(std::string_view section_name) const {
  const Elf64_Shdr* table = section(section_name);
  if (table == nullptr || table->sh_link >= sections_.size()) return {};
  return {contents(*table), contents(sections_[table->sh_link])};
}

Bytes ElfFile::at(ElfAddress address) const {
  for (const Elf64_Phdr& segment : segments_) {
    if (segment.p_type == PT_LOAD && address.value - segment.p_vaddr < segment.p_filesz) {
      return slice(slice(bytes_, segment.p_offset, segment.p_filesz),
                   address.value - segment.p_vaddr);
    }
  }
  return {};
}

bool ElfFile::is_code(ElfAddress address) const {
  return std::ranges::any_of(segments_, [&](const Elf64_Phdr& segment) {
    return segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
           address.value - segment.p_vaddr < segment.p_filesz;
  });
}

size_t ElfFile::read(FileOffset offset, std::span<std::byte> out) const {
  if (fd_) return read_at(fd_.get(), offset.value, out);
  if (const UniqueFd file = reopen()) return read_at(file.get(), offset.value, out);
  const Bytes source = slice(bytes_, offset.value, out.size());
  std::ranges::copy(source, out.begin());
  return source.size();
}

Bytes ElfFile::read_at_address(ElfAddress address, std::span<std::byte> buffer) const {
  const Bytes mapped = slice(at(address), 0, buffer.size());
  if (mapped.empty()) return {};
  const FileOffset offset(mapped.data() - bytes_.data());
  return buffer.first(read(offset, buffer.first(mapped.size())));
}

std::string ElfFile::read_string(FileOffset offset) const {
  constexpr size_t kLimit = 16 * kKiB;
  std::string text;
  std::array<std::byte, 512> block;
  while (text.size() < kLimit) {
    const std::string_view part = c_string({block.data(), read(offset + text.size(), block)});
    text += part;
    if (part.size() < block.size()) break;
  }
  return text;
}

void ElfFile::drop_resident_pages() const {
  // libelf falls back to malloc where it cannot map, and such memory is never page-aligned.
  if (!path_.empty() && address_of(bytes_.data()) % kPageSize == 0) {
    ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
  }
}

bool ElfFile::unchanged() const {
  const UniqueFd reopened = fd_ ? UniqueFd() : reopen();
  const UniqueFd& file = fd_ ? fd_ : reopened;
  struct stat status {};
  return !file || (::fstat(file.get(), &status) == 0 && to_ns(status.st_mtim) == modified_ns_ &&
                   static_cast<size_t>(status.st_size) == bytes_.size());
}

UniqueFd ElfFile::reopen() const {
  UniqueFd file = path_.empty() ? UniqueFd() : open_regular_file(path_);
  struct stat status {};
  const bool is_same = file && ::fstat(file.get(), &status) == 0 && status.st_dev == inode_.first &&
                       status.st_ino == inode_.second;
  return is_same ? std::move(file) : UniqueFd();
}

}  // namespace sprof::symbolizer
