package ledger

import (
	"context"

	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/sluice/sluice/internal/engine/drive"
)

const (
	// writePatience rides out throttling or a blip. To give up on a checkpoint is
	// to forget items that the sink has acknowledged.
	writePatience = 20 * time.Second
	updateTries   = 20
	// LongestTransaction is far more than DynamoDB takes to make all of one readable.
	LongestTransaction = 2 * time.Second
)

// Ledger reads and writes the records of packages batch and capacity, which
// are always passed as pointers.
type Ledger struct {
	store Store
	rt    drive.Runtime
}

// New returns the ledger in a store.
func New(store Store, rt drive.Runtime) *Ledger { return &Ledger{store: store, rt: rt} }

// Load fills in records of which only the identifying fields are set. One that
// is not stored keeps Version 0. The records are not read at one instant.
func (l *Ledger) Load(ctx context.Context, records ...any) error {
	chunks := slices.Collect(slices.Chunk(records, 100))
	return drive.Each(ctx, l.rt, len(chunks), 8, func(ctx context.Context, i int) error {
		return load(ctx, l.store.Get, chunks[i])
	})
}

// LoadTogether is Load at one instant, for at most 100 records. It costs twice as much.
func (l *Ledger) LoadTogether(ctx context.Context, records ...any) error {
	return load(ctx, l.store.GetTogether, records)
}

func load(ctx context.Context, get func(context.Context, []Key) ([]Row, error), records []any) error {
	byKey := make(map[Key]any, len(records))
	keys := make([]Key, len(records))
	for i, record := range records {
		keys[i], _ = locate(record)
		byKey[keys[i]] = record
	}
	rows, err := get(ctx, keys)
	if err != nil {
		return fmt.Errorf("read the ledger: %w", err)
	}
	for _, row := range rows {
		if err := decode(row, byKey[row.Key]); err != nil {
			return err
		}
	}
	return nil
}

// Whole repeats a read until it reports that the records agree. A read beside a transaction can see only
// a part of it, so what is missing is believed only once it has stayed so for longer than any transaction lasts.
func (l *Ledger) Whole(ctx context.Context, read func() (agree bool, err error)) error {
	for wait := 10 * time.Millisecond; ; wait *= 2 {
		agree, err := read()
		if agree || err != nil || wait > LongestTransaction {
			return err
		}
		if err := l.rt.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// Records converts a slice for Load and Save.
func Records[T any](records []*T) []any {
	out := make([]any, len(records))
	for i, r := range records {
		out[i] = r
	}
	return out
}

// asWritten has the decoder take what encoding/json writes.
var asWritten = json.JoinOptions(jsonv1.FormatDurationAsNano(true), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Unmarshal reads a row's Doc. Every worker reads its batch five times a second, and this decoder is faster than encoding/json's.
func Unmarshal(doc string, record any) error { return json.Unmarshal([]byte(doc), record, asWritten) }

func decode(row Row, record any) error {
	if row.Format > Format {
		return fmt.Errorf("ledger record %s has format %d, and this release reads up to %d: upgrade it", row.PK, row.Format, Format)
	}
	// The decoder's own message could quote the record.
	if row.Version < 1 || Unmarshal(row.Doc, record) != nil {
		return fmt.Errorf("%w: %s %s", ErrCorrupt, row.PK, row.SK)
	}
	key, version := locate(record)
	if key != row.Key {
		return fmt.Errorf("%w: %s %s", ErrCorrupt, row.PK, row.SK)
	}
	*version = row.Version
	if r, ok := record.(interface{ ReadFrom(format int) }); ok {
		r.ReadFrom(row.Format)
	}
	return nil
}

// Backoff waits a random time that grows with the tries made.
func (l *Ledger) Backoff(ctx context.Context, try int) error {
	return l.rt.Sleep(ctx, time.Duration(drive.Random(l.rt)*float64(20*time.Millisecond<<min(try, 6))))
}

// Retry runs a read, change and Save again for as long as it meets a conflict.
func (l *Ledger) Retry(ctx context.Context, attempt func() error) error {
	for try := 0; ; try++ {
		err := attempt()
		if !errors.Is(err, ErrConflict) || try == updateTries-1 {
			return err
		}
		if err := l.Backoff(ctx, min(try/2, 3)); err != nil {
			return err
		}
	}
}

// Delete removes a Watch, a Waiter or a StoredJob. No record of what was sent is ever deleted.
func (l *Ledger) Delete(ctx context.Context, record any) error {
	key, _ := locate(record)
	return l.store.Delete(ctx, key)
}
