#include "bind_records.h"

#include <sys/mman.h>

#include <numeric>

#include "bind_crew.h"
#include "cpu.h"
#include "crc32c.h"
#include "read_queue.h"

namespace seqfeed {
namespace {

nb::tuple to_python(Scan&& scan) {
  return nb::make_tuple(to_numpy(scan.starts), to_numpy(scan.ends), scan.stop, int(scan.status),
                        scan.length);
}

using FoundFiles = std::vector<std::tuple<nb::str, int64_t, int64_t, uint64_t, int64_t>>;

std::string path_of(nb::handle path) {
  auto encoded = nb::steal<nb::bytes>(PyUnicode_EncodeFSDefault(path.ptr()));
  if (!encoded.is_valid()) throw nb::python_error();
  return string_of(encoded);
}

std::vector<LocalFile> local_files(const FoundFiles& found) {
  std::vector<LocalFile> files;
  for (const auto& [path, size, modified, inode, changed] : found)
    files.push_back({path_of(path), size, modified, inode, changed});
  return files;
}

nb::list look_at_files(const std::vector<nb::str>& paths) {
  std::vector<LocalFile> files;
  for (const nb::str& path : paths) files.push_back({path_of(path), -1, 0, 0, 0});
  unlocked(SIZE_MAX, [&] { return std::ranges::for_each(files, &LocalFile::look), 0; });
  nb::list out;
  for (const auto& [path, size, modified, inode, changed] : files)
    out.append(size < 0 ? nb::none() : nb::object(nb::make_tuple(size, modified, inode, changed)));
  return out;
}

struct Mapping {
  void* address;
  size_t size;
};

// Unlike Python's mmap, this holds no file descriptor, of which a process may have only 1,024.
nb::object map_file(int descriptor, size_t size) {
  void* address = mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (address == MAP_FAILED) {
    PyErr_SetFromErrno(PyExc_OSError);
    throw nb::python_error();
  }
  nb::capsule owner(new Mapping{address, size}, [](void* pointer) noexcept {
    auto* mapping = static_cast<Mapping*>(pointer);
    munmap(mapping->address, mapping->size);
    delete mapping;
  });
  return nb::cast(nb::ndarray<nb::numpy, const uint8_t, nb::ndim<1>>(address, {size}, owner));
}

}  // namespace

void bind_records(nb::module_& module) {
  module.def("crc32c", [](ByteArray data, uint32_t previous) {
    return unlocked(data.size() / 8, [&] { return crc32c(view(data), previous); });
  }, nb::arg(), nb::arg("previous") = 0);
  module.def("crc32c_portable", [](ByteArray data) { return crc32c_portable(view(data)); });
  module.def("crc32c_uses_hardware", &crc32c_uses_hardware);
  module.def("uses_avx2", &uses_avx2);
  module.def("scan_frames", [](ByteArray data, uint64_t max_length) {
    return to_python(unlocked(data.size(), [&] { return scan_frames(view(data), max_length); }));
  });
  module.def("check_frames", [](ByteArray data, IntArray offsets) {
    return to_python(unlocked(data.size(), [&] { return check_frames(texts(data, offsets)); }));
  });
  module.def("scan_lines", [](ByteArray data) {
    return to_python(unlocked(data.size(), [&] { return scan_lines(view(data)); }));
  });
  module.def("find_header", [](ByteArray data, uint64_t max_length) {
    return unlocked(data.size(), [&] { return find_header(view(data), max_length); });
  });
  module.def("write_frames", [](ByteArray data, IntArray starts, IntArray ends) {
    return to_numpy(unlocked(data.size(), [&] { return write_frames(texts(data, starts, ends)); }));
  });
  module.def("total_length", [](IntArray starts, IntArray ends) {
    auto sum = [](Ints numbers) { return std::accumulate(numbers.begin(), numbers.end(), uint64_t(0)); };
    return int64_t(sum(view(ends)) - sum(view(starts)));
  });
  module.def("look_at_files", &look_at_files);
  module.def("map_file", &map_file);

  using Reads = Threaded<ReadQueue>;
  nb::class_<Reads>(module, "ReadQueue")
      .def("__init__", [](Reads* self, BoundCrew& crew, const FoundFiles& found, size_t offset,
                          size_t piece_bytes, uint64_t max_length) {
        new (self) Reads(std::make_unique<ReadQueue>(crew.open(), local_files(found), offset,
                                                     piece_bytes, max_length));
      })
      .def("take", [](Reads& self) -> nb::object {
        std::optional<Piece> piece = self.take();
        if (!piece) return nb::none();
        nb::list counts;
        for (const Piece::Part& part : piece->parts) counts.append(part.records);
        return nb::make_tuple(to_numpy(piece->data), to_numpy(piece->scan.starts),
                              to_numpy(piece->scan.ends), to_numpy(piece->bounds),
                              piece->parts[0].file, counts, piece->stops);
      })
      .def("close", &Reads::close);

  using Frames = std::tuple<IntArray, IntArray, size_t>;
  nb::class_<Index>(module, "Locator")
      .def("__init__", [](Index* self, const std::vector<Frames>& files) {
        Index index;
        for (const auto& [starts, ends, extent] : files) {
          index.arrays.insert(index.arrays.end(), {starts, ends});
          index.locator.add(Rows(view(starts), view(ends), extent));
        }
        new (self) Index(std::move(index));
      })
      .def("locate", [](const Index& self, IntArray numbers) {
        Places places = unlocked(numbers.size(), [&] { return self.locator.locate(view(numbers)); });
        return nb::make_tuple(to_numpy(places.files), to_numpy(places.records),
                              to_numpy(places.starts), to_numpy(places.offsets));
      });

  nb::class_<MappedFiles>(module, "MappedFiles").def(nb::init<>());

  nb::class_<LocalFiles>(module, "LocalFiles")
      .def("__init__", [](LocalFiles* self, const FoundFiles& found) {
        new (self) LocalFiles{local_files(found)};
      })
      .def("read", [](const LocalFiles& self, IntArray files, IntArray starts, IntArray offsets,
                      MappedFiles* maps) {
        Rows rows = rows_of(offsets, INT64_MAX);
        Buffer<uint8_t> out(rows.size() ? rows[rows.size() - 1].end : 0);
        ReadFailure failure = unlocked(SIZE_MAX, [&] {
          return read_places(self.files, view(files), view(starts), rows, out.span(), maps);
        });
        return nb::make_tuple(to_numpy(out), failure.file, failure.error);
      }, nb::arg(), nb::arg(), nb::arg(), nb::arg("maps").none() = nb::none());
}

}  // namespace seqfeed
