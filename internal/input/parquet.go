package input

import (
	"bytes"
	"context"
)

const parquetMagic = "PAR1"

// isParquet tells Parquet from a CSV header that starts with PAR1 by the bytes
// that follow, which are never all text.
func isParquet(head []byte) bool {
	return bytes.HasPrefix(head, []byte(parquetMagic)) && bytes.ContainsFunc(head[:min(len(head), 16)], func(r rune) bool { return r < '\t' || r == 0x15 })
}

func openParquet(context.Context, Source, *digest, position) (rows, error) {
	return nil, errFormat("Parquet is not read yet")
}
