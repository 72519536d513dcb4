package admit

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/engine/claim"
	"github.com/sluice/sluice/internal/engine/env"
	"github.com/sluice/sluice/internal/engine/view"
	"github.com/sluice/sluice/internal/rules/batch"
	"github.com/sluice/sluice/internal/sink"
)

// prepare does what must come before any call, and reports whether a round may start.
// If not, the batch is paused, or the next lap goes on from here. The caller saves the batch.
func prepare(ctx context.Context, env *env.Env, v *view.View) (ready bool, err error) {
	// A correction that has just been approved has yet to retire the batch that it would wait for.
	if c := v.Clearance; !c.Assessed() || c.Assessment.Released {
		if turn, err := takeTurn(ctx, env, v.Batch); !turn || err != nil {
			return false, err
		}
	}
	if routed, err := route(ctx, env, v); !routed || err != nil || uncleared(env, v) {
		return false, err
	}
	left := &v.Progress.Screening
	if *left != (batch.Screening{}) {
		err = claim.Screen(ctx, env, v.Batch, left, min(env.Round, time.Minute))
	}
	return *left == batch.Screening{}, err
}

// uncleared reports whether a batch that has calls to make must first go back to the planner, to be assessed or released.
func uncleared(env *env.Env, v *view.View) bool {
	b := v.Batch
	calls := v.Summary.Unsent(b.Total) > 0 || v.Checking()
	return calls && b.Status.Active() && b.Routed() && !v.Clearance.Allows(b, env.RequireApproval)
}

// route finds where the job sends now, and makes that the batch's destination if it may be. Every call
// names the credential that was accepted here, so a secret that changes in mid-round ends the round.
func route(ctx context.Context, env *env.Env, v *view.View) (routed bool, _ error) {
	b := v.Batch
	to, err := env.Destination(ctx, b.Job)
	if denied, ok := errors.AsType[*sink.DeniedError](err); ok {
		b.Pause(env.Now(), batch.CauseUnauthorized, "the job's credentials cannot be had: "+denied.Detail)
		return false, nil
	}
	if err != nil {
		if b.Routed() {
			return true, nil // the store of secrets is down, which workers treat as an outage
		}
		return false, err
	}
	if to == b.Destination && !b.SameAccount {
		return true, nil
	}

	memory, err := env.Ledger.Memory(ctx, b.Job.Name)
	if err != nil {
		return false, err
	}
	changed := memory.TakeWord(env.Now(), to)
	b.SameAccount = false
	switch applied := v.Summary.Taken()+v.Summary.Duplicate.Count > 0; {
	case b.Destination.Address == "" || memory.Same(b.Destination, to):
		routed = true
	case !applied && v.Calling(env.Now()):
		// The calls under way will show whether anything went to the old destination. The cause keeps others from starting.
		b.Cause, b.Reason = batch.CauseDestination, "the job's destination has changed; waiting for the calls under way"
	case v.Reached():
		b.PauseElsewhere(env.Now(), memory.Move(b.ID, b.Destination, to), "this batch has sent items")
	default:
		routed = true
		if b.Indexed && len(b.Job.Input.ID) > 0 {
			v.Progress.Screening.Partitions = b.Shape.Partitions
		}
	}
	if routed {
		b.Destination = to
		changed = len(b.Job.Input.ID) > 0 && memory.Add(to, b.ID) || changed
	}
	if changed {
		err = env.Ledger.Save(ctx, memory)
	}
	return routed && err == nil, err
}
