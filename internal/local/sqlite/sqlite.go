// Package sqlite keeps the ledger's table in a SQLite file, which several
// processes of one machine may use at once. A write is on disk before it is acknowledged.
package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/sluice/sluice/internal/ledger"
)

// The rows lie in order of arrival, and only the small index is in order of key.
// Ids are hashes, so that keeps their writes to a few pages however many there are.
const schema = `CREATE TABLE IF NOT EXISTS records (
	pk TEXT NOT NULL, sk TEXT NOT NULL, ver INTEGER NOT NULL, writer TEXT NOT NULL, fmt INTEGER NOT NULL, doc TEXT NOT NULL,
	UNIQUE (pk, sk))`

// With synchronous=FULL every commit syncs the log. On macOS only fullfsync reaches the disk.
const settings = "mode=rw&_txlock=immediate&_pragma=busy_timeout(30000)&_pragma=synchronous(FULL)&_pragma=fullfsync(ON)"

const (
	selectRows = `SELECT pk, sk, ver, writer, fmt, doc FROM records `
	// connections bounds the memory of a process, since each has a cache of 2 MB.
	connections = 3
)

// Store implements ledger.Store.
type Store struct {
	db                                   *sql.DB
	get, query, version, insert, replace *sql.Stmt

	// turn queues the writers of all processes. SQLite's own lock is polled, and can starve one.
	turn     *flock.Flock
	requests chan *request
	closed   chan struct{}
	stopped  chan struct{}
}

func open(path string) (*sql.DB, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings}).String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}

// Create makes an empty table that only its owner can read, unless there is one.
// No other process may have the file open.
func Create(ctx context.Context, path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err := f.Close(); err != nil {
		return err
	}
	db, err := open(path)
	if err != nil {
		return err
	}
	_, err = db.ExecContext(ctx, `PRAGMA journal_mode=WAL;`+schema)
	return errors.Join(marked(err), db.Close())
}

// Open returns the store in a file that Create has made. The caller closes it.
func Open(ctx context.Context, path string) (*Store, error) {
	db, err := open(path)
	if err != nil {
		return nil, err
	}
	s := &Store{
		db:       db,
		turn:     flock.New(path + ".lock"),
		requests: make(chan *request, maxGroup),
		closed:   make(chan struct{}),
		stopped:  make(chan struct{}),
	}
	for statement, text := range map[**sql.Stmt]string{
		&s.get:     selectRows + `WHERE pk = ? AND sk = ?`,
		&s.query:   selectRows + `WHERE pk = ? AND sk >= ? AND sk < ? ORDER BY sk`,
		&s.version: `SELECT coalesce((SELECT ver FROM records WHERE pk = ? AND sk = ?), 0)`,
		&s.insert:  `INSERT INTO records (ver, writer, fmt, doc, pk, sk) VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
		&s.replace: `UPDATE records SET ver = ?, writer = ?, fmt = ?, doc = ? WHERE pk = ? AND sk = ? AND ver = ?`,
	} {
		if *statement, err = db.PrepareContext(ctx, text); err != nil {
			return nil, errors.Join(marked(err), db.Close())
		}
	}
	go s.commitGroups()
	return s, nil
}

// Close waits for the commit in hand, and closes the file.
func (s *Store) Close() error {
	close(s.closed)
	<-s.stopped
	return s.db.Close()
}

// ErrDisk marks an error that came of the disk: it is full, or it has failed.
var ErrDisk = errors.New("the disk refused it")

func marked(err error) error {
	if e, ok := errors.AsType[*sqlite.Error](err); ok {
		if primary := e.Code() & 0xff; primary == codes.SQLITE_FULL || primary == codes.SQLITE_IOERR {
			return fmt.Errorf("%w: %w", ErrDisk, err)
		}
	}
	return err
}

// Get implements ledger.Store.
func (s *Store) Get(ctx context.Context, keys []ledger.Key) ([]ledger.Row, error) {
	return s.GetTogether(ctx, keys)
}

// GetTogether implements ledger.Store.
func (s *Store) GetTogether(ctx context.Context, keys []ledger.Key) (rows []ledger.Row, err error) {
	if ctx, err = uninterrupted(ctx); err != nil {
		return nil, err
	}
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return nil, marked(err)
	}
	defer func() { _ = tx.Rollback() }() // it has written nothing
	get := tx.StmtContext(ctx, s.get)
	for _, key := range keys {
		if rows, err = appendRows(ctx, rows, get, key.PK, key.SK); err != nil {
			return nil, marked(err)
		}
	}
	return rows, nil
}

// Query implements ledger.Store.
func (s *Store) Query(ctx context.Context, pk, prefix string) ([]ledger.Row, error) {
	ctx, err := uninterrupted(ctx)
	if err != nil {
		return nil, err
	}
	// No UTF-8 text holds the byte 0xff, so it sorts after every key with the prefix.
	rows, err := appendRows(ctx, nil, s.query, pk, prefix, prefix+"\xff")
	return rows, marked(err)
}

// uninterrupted looks at ctx once. A read takes less time than the goroutine that would watch it.
func uninterrupted(ctx context.Context) (context.Context, error) {
	return context.WithoutCancel(ctx), ctx.Err()
}

func appendRows(ctx context.Context, rows []ledger.Row, statement *sql.Stmt, args ...any) ([]ledger.Row, error) {
	found, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return nil, err
	}
	defer found.Close()
	for found.Next() {
		var r ledger.Row
		if err := found.Scan(&r.PK, &r.SK, &r.Version, &r.Token, &r.Format, &r.Doc); err != nil {
			return nil, err
		}
		rows = append(rows, r)
	}
	return rows, found.Err()
}
