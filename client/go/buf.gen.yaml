version: v2
clean: true
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: mirage/client/gen
inputs:
  - directory: ../../proto
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-go-grpc
    out: gen
    opt: paths=source_relative
