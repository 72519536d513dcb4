package parquet

import (
	"errors"
	"fmt"
)

// The numbers in this file and the next are field ids from parquet.thrift.

func (r *Reader) readFooter() error {
	var tail [8]byte
	if r.size < 12 {
		return errors.New("it is too short")
	}
	if err := r.readAt(tail[:], r.size-8); err != nil {
		return err
	}
	length := int64(little(tail[:4]))
	switch {
	case string(tail[4:]) == "PARE":
		return fmt.Errorf("%w: encryption", ErrUnsupported)
	case string(tail[4:]) != "PAR1" || length > r.size-12:
		return errors.New("it does not end with a footer")
	case length > MaxFooterBytes:
		return fmt.Errorf("%w: its metadata is larger than %d MiB", ErrLimit, MaxFooterBytes>>20)
	}
	t := thrift{cursor: cursor{data: make([]byte, length)}, kind: thriftStruct}
	if err := r.readAt(t.data, r.size-8-length); err != nil {
		return err
	}

	r.metadata = int(length)
	var elements []*node
	declared := int64(0)
	t.fields(func(id int64) {
		switch id {
		case 2: // schema
			t.list(func() {
				if elements = append(elements, readElement(&t)); len(elements) > MaxColumns+1 {
					t.fail(fmt.Errorf("%w: it has more than %d columns", ErrLimit, MaxColumns))
				}
			})
		case 3: // num_rows
			declared = t.int()
		case 4: // row_groups
			r.groups, r.rows = t, 0
			r.groupsLeft, _ = r.groups.listHead()
			t.list(func() { r.rows += readGroup(&t, func() {}) })
		case 8: // encryption_algorithm
			t.fail(fmt.Errorf("%w: encryption", ErrUnsupported))
		}
	})
	if t.err != nil {
		return t.err
	}
	// Some writers leave the file's own count at 0.
	if declared != r.rows && declared != 0 {
		return fmt.Errorf("it declares %d rows but its row groups have %d", declared, r.rows)
	}
	return r.buildSchema(elements)
}

// readGroup returns a row group's count of rows, and calls chunk for each column.
func readGroup(t *thrift, chunk func()) (rows int64) {
	t.fields(func(id int64) {
		switch id {
		case 1: // columns
			t.list(chunk)
		case 3: // num_rows
			rows = t.int()
		}
	})
	t.expect(rows >= 0 && rows < 1<<39) // so that no sum of them overflows
	return rows
}

func (r *Reader) openGroup() error {
	t, n := &r.groups, 0
	t.kind = thriftStruct
	r.groupsLeft--
	r.held = r.metadata
	r.rowsLeft = readGroup(t, func() {
		if n < len(r.columns) {
			r.columns[n].open(readChunk(t))
		}
		n++
	})
	if t.err == nil && n != len(r.columns) && r.rowsLeft > 0 {
		return errors.New("a row group does not have the schema's columns")
	}
	return t.err
}

// chunk is where one column of one row group lies.
type chunk struct {
	codec, values, offset, length int64
}

func readChunk(t *thrift) (c chunk) {
	var data, dictionary int64
	t.fields(func(id int64) {
		if id == 1 && len(t.bytes()) > 0 { // file_path
			t.fail(fmt.Errorf("%w: columns kept in other files", ErrUnsupported))
		}
		if id != 3 { // meta_data
			return
		}
		t.fields(func(id int64) {
			switch id {
			case 4:
				c.codec = t.int()
			case 5:
				c.values = t.int()
			case 7: // total_compressed_size
				c.length = t.int()
			case 9:
				data = t.int()
			case 11:
				dictionary = t.int()
			}
		})
	})
	if c.offset = data; dictionary > 0 && (dictionary < data || data == 0) {
		c.offset = dictionary
	}
	return c
}
