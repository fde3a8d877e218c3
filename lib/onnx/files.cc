// Replacing a model together with its external data.
//
// Two files cannot change in one step. So new data first gets a name that is free, and the model
// switches to that. Only then does the data take the old name, and the model switch again.

#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "graft/ir/status.h"
#include "graft/onnx/onnx.h"
#include "lib/onnx/keys.h"
#include "lib/onnx/writer.h"
#include "lib/support/strings.h"
#include "lib/support/system.h"

namespace graft::onnx {
namespace {

namespace fs = std::filesystem;

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

// Whether the file at `model` names `data` as a place of its weights.
bool Uses(const fs::path& model, const fs::path& data) {
  std::error_code error;
  const fs::path folder = fs::absolute(model, error).parent_path();
  const fs::path location = fs::relative(data.parent_path(), folder, error) / data.filename();
  if (error || !fs::is_regular_file(model, error)) return false;
  std::string field;
  Message().Add(tag::entry::kValue, location.lexically_normal().string()).AppendTo(field);
  const absl::StatusOr<FileContents> file = LoadFile(model);
  return file.ok() && file->text().find(field) != std::string_view::npos;
}

class PairWriter {
 public:
  PairWriter(const Module& module, fs::path path, const WriteOptions& options)
      : module_(module), path_(std::move(path)), options_(options) {}

  absl::Status Run() {
    int number = 0;
    while (Exists(DataPath(number)) && !IsOldData(DataPath(number))) ++number;
    const fs::path wanted = DataPath(number);
    while (Exists(DataPath(number))) ++number;
    const fs::path fresh = DataPath(number);

    std::error_code error;
    if (absl::Status status = Save(fresh, /*with_data=*/true); !status.ok()) {
      fs::remove(fresh, error);
      return status;
    }
    // The new pair is in place. If anything fails from here on, it only has another name.
    if (fresh == wanted || !fs::remove(wanted, error) || !Exists(fresh)) return absl::OkStatus();
    fs::create_hard_link(fresh, wanted, error);
    if (!error) fs::remove(Save(wanted, /*with_data=*/false).ok() ? fresh : wanted, error);
    return absl::OkStatus();
  }

 private:
  fs::path DataPath(int number) const {
    return Cat(path_.string(), number == 0 ? "" : Cat(".", number), ".data");
  }

  bool IsOldData(const fs::path& data) const {
    std::error_code error;
    const bool spares = !options_.spare.empty() && !fs::equivalent(options_.spare, path_, error);
    return Uses(path_, data) && !(spares && Uses(options_.spare, data));
  }

  absl::Status Save(const fs::path& data, bool with_data) const {
    TensorWriter tensors(data.filename());
    GRAFT_ASSIGN_OR_RETURN(const Message model, WriteModel(module_, tensors));
    GRAFT_RETURN_IF_ERROR(CheckSize(model));
    if (with_data && tensors.data_size() > 0)
      GRAFT_RETURN_IF_ERROR(SaveFile(data, std::bind_front(&TensorWriter::DrainData, &tensors),
                                     absl::OkStatus, Exists(path_)));
    return SaveFile(path_, std::bind_front(&Message::Drain, &model), [&] {
      const bool asks = with_data && options_.approve;
      return asks ? options_.approve(model.size() + tensors.data_size()) : absl::OkStatus();
    });
  }

  const Module& module_;
  const fs::path path_;
  const WriteOptions& options_;
};

}  // namespace

absl::Status WriteFile(const Module& module, const std::string& path, const WriteOptions& options) {
  std::error_code error;
  const bool is_stream = fs::exists(path, error) && !fs::is_regular_file(path, error);
  const bool was_external = module.attrs()[key::kExternalData].as_bool();
  if (is_stream || !was_external) {
    TensorWriter tensors;
    GRAFT_ASSIGN_OR_RETURN(const Message model, WriteModel(module, tensors));
    if (is_stream || model.size() <= kMostMessageBytes) {
      GRAFT_RETURN_IF_ERROR(CheckSize(model));
      return SaveFile(path, std::bind_front(&Message::Drain, &model), [&] {
        return options.approve ? options.approve(model.size()) : absl::OkStatus();
      });
    }
  }
  return PairWriter(module, fs::absolute(path, error), options).Run();
}

}  // namespace graft::onnx
