package mirror

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

var errEscaped = errors.New("going on from the table's new snapshot")

// escape moves a table that cannot go on to a later snapshot, if its topic holds one. Otherwise it returns the fault.
func (w *writer) escape(ctx context.Context, fault *table.Fault) error {
	if current, err := w.currentHolds(); err != nil || len(current) > 0 || w.stored.Layout == nil {
		return fault
	}
	epoch := max(w.stored.Progress.Position.Epoch, 1)
	if head, err := w.pipeline.Latest(ctx, stream.Out, w.name); err != nil || head.Position.Epoch <= epoch {
		return fault
	}
	feed := w.pipeline.OpenFeed(stream.Out, w.name)
	defer feed.Close()
	if feed.Resume(ctx, w.stored.Progress) != nil {
		return fault
	}
	for passed := 0; ; {
		batch, err := feed.Next(ctx)
		if err != nil {
			return fault
		}
		found := slices.IndexFunc(batch.Events, func(e table.Event) bool { return e.Op == table.Truncate && e.Position.Epoch > epoch })
		if found >= 0 {
			next := w.reaching(pointOf(&batch.Events[found]))
			next.Progress = batch.ProgressAt(found)
			if next.Progress == w.stored.Progress || w.save(ctx, w.db, next) != nil {
				return fault
			}
			w.log.Warn("passed over changes that a new snapshot replaces", "table", w.name, "changes", passed+found, "stopped_by", fault)
			return fmt.Errorf("%s: %w", w.name, errEscaped)
		}
		if passed += len(batch.Events); !batch.More {
			return fault
		}
	}
}
