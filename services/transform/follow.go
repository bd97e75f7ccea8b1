package transform

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/redoflow/redoflow/libs/rules"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

// follow makes one target from its source's feed, until the source ends.
func (t *service) follow(ctx context.Context, feed *stream.Feed, w *stream.Writer) error {
	var plan *rules.Plan
	for {
		batch, err := feed.Next(ctx)
		if err != nil {
			return err
		}
		if t.isSpent(batch, w) {
			feed.Done(batch.Progress)
			continue
		}
		if plan == nil || !plan.Source.Equal(batch.Def) {
			if plan, err = t.compile(ctx, batch.Def, w); err != nil {
				return err
			}
		}
		if plan.Copies() {
			err = w.Forward(ctx, plan.Target, batch)
		} else {
			err = transformBatch(ctx, plan, batch, feed, w)
		}
		if err == nil && batch.Mark != nil {
			err = w.Mark(ctx, plan.Target, *batch.Mark)
		}
		if err != nil {
			return err
		}
		batch.Release()
		if feed.Done(batch.Progress); batch.Progress.Final {
			return nil
		}
	}
}

// isSpent reports whether a batch that is read again after a crash has nothing left to give.
// It may have a definition that today's rules were not written for.
func (t *service) isSpent(batch *stream.Batch, w *stream.Writer) bool {
	if batch.Mark != nil || len(batch.Events) == 0 {
		return false
	}
	if last := batch.Events[len(batch.Events)-1].Position; last != w.Last() {
		return w.Last().After(last)
	}
	_, err := t.rules.Compile(batch.Def, w.Table())
	return err != nil
}

func (t *service) compile(ctx context.Context, source *table.Definition, w *stream.Writer) (*rules.Plan, error) {
	plan, err := t.rules.Compile(source, w.Table())
	mistakes, broken := errors.AsType[rules.Mistakes](err)
	if !broken {
		return plan, t.notePlan(ctx, plan, w)
	}
	if err := t.noteBlocked(ctx, source, w.Table()); err != nil {
		return nil, err
	}
	var causes []string
	for _, m := range mistakes {
		causes = append(causes, m.Place()+": "+m.Message)
	}
	return nil, &table.Fault{
		Table: w.Table(), Cause: "the rule does not fit " + source.Name.String() + " as it is now defined: " + strings.Join(causes, "; "),
		Remedy: "correct the rule and restart the transform; the table goes on from here, and loses nothing",
	}
}

// transformBatch delivers everything before a row that stops the table.
func transformBatch(ctx context.Context, plan *rules.Plan, batch *stream.Batch, feed *stream.Feed, w *stream.Writer) error {
	out := stream.BorrowScratch()
	defer out.Release()
	for i := range batch.Events {
		// The event at Last itself is applied again, since its insert may not have followed its delete.
		if w.Last().After(batch.Events[i].Position) {
			continue
		}
		made, fault := plan.Apply(out.Events, &batch.Events[i], &out.Rows)
		if fault != nil {
			if stop := feed.Reject(ctx, batch.Def, &batch.Events[i], fault); stop != nil {
				if err := w.Write(ctx, plan.Target, out.Events); err != nil {
					return err
				}
				feed.Done(batch.ProgressAt(i))
				fault.Table = w.Table()
				fault.Remedy += fmt.Sprintf("; for this change alone, run `redoflow retry %s --dead-letter %s`", w.Table().Quoted(), fault.Position)
				return stop
			}
		}
		out.Events = made
	}
	return w.Write(ctx, plan.Target, out.Events)
}
