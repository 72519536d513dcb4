package sqlite

import (
	"context"
	"database/sql"
	"errors"
	"runtime"

	"github.com/sluice/sluice/internal/ledger"
)

// maxGroup is the most requests that share one commit, and so one sync.
const maxGroup = 256

var errClosed = errors.New("the ledger has been closed")

// request is one caller's change. If apply returns ledger.ErrConflict it has changed nothing.
type request struct {
	apply func(context.Context, *sql.Tx) error
	done  chan error // has room for the one answer
}

// Write implements ledger.Store.
func (s *Store) Write(ctx context.Context, writes []ledger.Write) error {
	return s.submit(ctx, func(ctx context.Context, tx *sql.Tx) error { return s.apply(ctx, tx, writes) })
}

// Delete implements ledger.Store.
func (s *Store) Delete(ctx context.Context, key ledger.Key) error {
	return s.submit(ctx, func(ctx context.Context, tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `DELETE FROM records WHERE pk = ? AND sk = ?`, key.PK, key.SK)
		return err
	})
}

func (s *Store) submit(ctx context.Context, apply func(context.Context, *sql.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	r := &request{apply: apply, done: make(chan error, 1)}
	for requests := s.requests; ; {
		select {
		case requests <- r:
			requests = nil
		case err := <-r.done:
			return err
		case <-s.stopped:
			return errClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// commitGroups commits together all the requests that gathered during the last commit.
func (s *Store) commitGroups() {
	defer close(s.stopped)
	for {
		select {
		case first := <-s.requests:
			runtime.Gosched() // on one core, the first of a hundred claims would otherwise have a sync to itself
			s.commitGroup(first)
		case <-s.closed:
			return
		}
	}
}

// commitGroup answers nobody before the commit, since even a conflict may be with a write of the same group.
func (s *Store) commitGroup(first *request) {
	if err := s.turn.Lock(); err != nil {
		first.done <- err
		return
	}
	group := []*request{first}
	for len(group) < maxGroup && len(s.requests) > 0 {
		group = append(group, <-s.requests)
	}
	answers, err := s.commit(context.Background(), group)
	err = errors.Join(marked(err), s.turn.Unlock())
	for i, r := range group {
		if err != nil {
			r.done <- err
		} else {
			r.done <- answers[i]
		}
	}
}

func (s *Store) commit(ctx context.Context, group []*request) (answers []error, _ error) {
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = tx.Rollback() }() // after a commit it does nothing
	for _, r := range group {
		err := r.apply(ctx, tx)
		if err != nil && !errors.Is(err, ledger.ErrConflict) {
			return nil, err
		}
		answers = append(answers, err)
	}
	return answers, tx.Commit()
}

// apply tests every condition before it changes a row. A lone put tests its own.
func (s *Store) apply(ctx context.Context, tx *sql.Tx, writes []ledger.Write) error {
	if len(writes) == 1 && !writes[0].Check {
		return s.put(ctx, tx, writes[0])
	}
	version, seen := tx.StmtContext(ctx, s.version), map[ledger.Key]bool{}
	for _, w := range writes {
		var stored int64
		if err := version.QueryRowContext(ctx, w.PK, w.SK).Scan(&stored); err != nil {
			return err
		}
		// A row's second write would fail once its first had been made.
		if stored != w.Over || seen[w.Key] {
			return ledger.ErrConflict
		}
		seen[w.Key] = true
	}
	for _, w := range writes {
		if w.Check {
			continue
		}
		if err := s.put(ctx, tx, w); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) put(ctx context.Context, tx *sql.Tx, w ledger.Write) error {
	statement, args := s.insert, []any{w.Version, w.Token, w.Format, w.Doc, w.PK, w.SK}
	if w.Over != 0 {
		statement, args = s.replace, append(args, w.Over)
	}
	result, err := tx.StmtContext(ctx, statement).ExecContext(ctx, args...)
	if err != nil {
		return err
	}
	if changed, err := result.RowsAffected(); err != nil || changed == 1 {
		return err
	}
	return ledger.ErrConflict
}
