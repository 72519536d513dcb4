// Package parquet owns reading the rows of a Parquet file as JSON objects, in
// bounded memory whatever the file claims.
//
// That bound is why it decodes for itself. General libraries size their buffers
// by the counts in metadata, page headers and run lengths, so a file of a few
// hundred bytes can ask for gigabytes. Here a page is checked against a budget
// before it is read, and its values are decoded one at a time.
package parquet

import (
	"errors"
	"fmt"
	"io"
)

const (
	// MaxFooterBytes bounds the file's metadata.
	MaxFooterBytes = 8 << 20
	// MaxPageBytes bounds one page.
	MaxPageBytes = 16 << 20
	// MaxHeldBytes bounds the metadata, and one page and the dictionary of every
	// column, together.
	MaxHeldBytes = 32 << 20
	// MaxColumns bounds the fields of the schema, at all levels.
	MaxColumns = 4096
	// MaxDepth bounds the nesting of the schema.
	MaxDepth = 100
)

var (
	// ErrLimit marks a file that may be sound but is past one of the limits.
	ErrLimit = errors.New("past a limit")
	// ErrUnsupported marks a feature of Parquet that is not read.
	ErrUnsupported = errors.New("not supported")
	// ErrRowSize reports a row whose JSON is longer than the reader allows.
	ErrRowSize = errors.New("the row is too large")

	errShort = errors.New("a value runs past the end of its data")
)

// Reader gives the rows of a file in order.
type Reader struct {
	file   io.ReaderAt
	size   int64
	maxRow int

	root    *node
	columns []*column
	rows    int64
	// groups is the metadata of the row groups not yet opened, still encoded.
	groups     thrift
	groupsLeft int
	rowsLeft   int64 // in the open group

	// held counts bytes against MaxHeldBytes, of which metadata are there throughout.
	held, metadata int
	codecs         codecs
}

// Open reads a file's metadata. No row's JSON may be longer than maxRow bytes.
func Open(file io.ReaderAt, size int64, maxRow int) (*Reader, error) {
	r := &Reader{file: file, size: size, maxRow: maxRow}
	if err := r.readFooter(); err != nil {
		return nil, err
	}
	return r, nil
}

// Rows is how many rows the file has.
func (r *Reader) Rows() int64 { return r.rows }

// Skip passes the first n rows of a reader that was just opened. Whole row
// groups cost nothing; the rest is decoded.
func (r *Reader) Skip(n int64) error {
	for n > 0 && r.groupsLeft > 0 {
		if err := r.openGroup(); err != nil {
			return err
		}
		if n < r.rowsLeft {
			break
		}
		n, r.rowsLeft = n-r.rowsLeft, 0
	}
	var row []byte
	for ; n > 0; n-- {
		var err error
		if row, err = r.Next(row[:0]); err != nil {
			return err
		}
	}
	return nil
}

// Next appends the next row to out, or returns io.EOF.
func (r *Reader) Next(out []byte) ([]byte, error) {
	for r.rowsLeft == 0 {
		if r.groupsLeft == 0 {
			return out, io.EOF
		}
		if err := r.openGroup(); err != nil {
			return out, err
		}
	}
	for _, c := range r.columns {
		if !c.started {
			c.started = true
			if err := c.advance(); err != nil {
				return out, err
			}
		}
		if c.done || c.repetition != 0 {
			return out, errMisaligned
		}
	}
	w := rowWriter{out: out, limit: len(out) + r.maxRow}
	if err := w.value(r.root); err != nil {
		return out, err
	}
	if len(w.out) > w.limit {
		return out, ErrRowSize
	}
	if r.rowsLeft--; r.rowsLeft == 0 {
		for _, c := range r.columns {
			if !c.done {
				return out, errMisaligned
			}
		}
	}
	return w.out, nil
}

// Close releases the decompressors.
func (r *Reader) Close() { r.codecs.close() }

// readAt never returns io.EOF, which would pass for the end of the rows.
func (r *Reader) readAt(p []byte, offset int64) error {
	n, err := r.file.ReadAt(p, offset)
	switch {
	case n == len(p):
		return nil
	case errors.Is(err, io.EOF):
		return errShort
	}
	return err
}

// resize gives a buffer of n bytes in place of old, within the budget.
func (r *Reader) resize(old []byte, n int) ([]byte, error) {
	if n <= cap(old) && cap(old) <= n+n/4+1024 {
		return old[:n], nil
	}
	if err := r.hold(n - cap(old)); err != nil {
		return nil, err
	}
	return make([]byte, n), nil
}

func (r *Reader) hold(n int) error {
	if r.held += n; r.held > MaxHeldBytes {
		return fmt.Errorf("%w: one page and the dictionary of every column take more than %d MiB together", ErrLimit, MaxHeldBytes>>20)
	}
	return nil
}
