package mirror

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/redoflow/redoflow/libs/control"
	"github.com/redoflow/redoflow/libs/mysql"
	"github.com/redoflow/redoflow/libs/retry"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

const (
	// leaseLength is how long the mirror waits for a command that has stopped renewing its hold.
	leaseLength    = time.Minute
	reportInterval = 5 * time.Second
)

// Hold brings every table to one instant, keeps it there until Release, and returns the instant once all are there.
// The tables then show exactly the changes with an earlier cut time. If `at` is zero it is the instant of the hold in
// force, or else the earliest one that is still possible. The hold stays if ctx ends first.
func Hold(ctx context.Context, s *settings.Settings, p *stream.Pipeline, log *slog.Logger, at table.Instant) (table.Instant, error) {
	h, err := newHolder(ctx, s, p, log)
	if err != nil {
		return 0, err
	}
	defer h.db.Close()
	h.hold = hold{Holder: operatorHolder}
	err = h.settleAt(ctx, at)
	return h.hold.At, err
}

// Release ends the hold that Hold began, and returns its instant, or zero if there was none.
func Release(ctx context.Context, p *stream.Pipeline) (table.Instant, error) {
	at, err := heldAt(ctx, p)
	if err != nil || at == 0 {
		return 0, err
	}
	return at, lift(ctx, p, operatorHolder)
}

func heldAt(ctx context.Context, p *stream.Pipeline) (table.Instant, error) {
	if err := p.Store().Sync(ctx); err != nil {
		return 0, err
	}
	register, err := holdsKind.Get(p.Store(), holdsKey)
	for _, h := range register.Value.Holds {
		if h.Holder == operatorHolder {
			return h.At, nil
		}
	}
	return 0, err
}

// lift removes a holder's hold.
func lift(ctx context.Context, p *stream.Pipeline, holder string) error {
	_, err := replaceHold(ctx, p, holder)
	return err
}

func replaceHold(ctx context.Context, p *stream.Pipeline, holder string, with ...hold) (version int64, err error) {
	register, err := holdsKind.Update(ctx, p.Store(), holdsKey, func(old control.Entry[holdsRecord]) (holdsRecord, bool) {
		return holdsRecord{append(old.Value.without(func(h hold) bool { return h.Holder == holder }), with...)}, true
	})
	return register.Version, err
}

// clock shows an instant on the source's clock.
func clock(at table.Instant, s *settings.Settings) string {
	return at.In(s.Timezone.Location()).Format("2006-01-02 15:04:05.999")
}

// holder is the side of a command that waits for the mirror's writers.
type holder struct {
	settings *settings.Settings
	// pipeline is nil if there is none to ask, so that only finished tables can be read.
	pipeline *stream.Pipeline
	log      *slog.Logger
	db       *mysql.DB
	server   mysql.Server
	ledger   ledger

	hold hold
	// version is that of the register when the hold got its present point. Zero: it is not in the register.
	version int64
}

func newHolder(ctx context.Context, s *settings.Settings, p *stream.Pipeline, log *slog.Logger) (*holder, error) {
	db, err := connect(s, 0)
	if err != nil {
		return nil, err
	}
	server, err := db.Inspect(ctx)
	if err != nil {
		_ = db.Close()
		return nil, err
	}
	return &holder{settings: s, pipeline: p, log: log, db: db, server: server, ledger: ledgerOf(s)}, nil
}

// missedError says that a table cannot stand at the hold, though it could at a later one.
type missedError struct{ error }

// settleAt holds the tables at an instant, or at one that it chooses if that is zero.
func (h *holder) settleAt(ctx context.Context, at table.Instant) (err error) {
	var standing table.Instant
	if h.pipeline != nil {
		if standing, err = heldAt(ctx, h.pipeline); err != nil {
			return err
		}
	}
	if at == 0 {
		at = standing
	}
	if h.hold.Holder != operatorHolder && standing != 0 && at > standing {
		return fmt.Errorf("the mirror is held at %s, and cannot reach %s; run `redoflow release` first", clock(standing, h.settings), clock(at, h.settings))
	}
	for {
		if h.hold.At = at; at == 0 {
			if h.hold.At, err = h.earliest(ctx); err != nil {
				return err
			}
		}
		// A table that passed the chosen instant has since seen the hold and stands still, so this ends.
		err = h.settle(ctx)
		if !isMissed(err) {
			return err
		}
		if at != 0 {
			h.letGo(ctx)
			return err
		}
	}
}

// earliest returns the first instant that no table has passed, and at which all of them exist and are consistent.
func (h *holder) earliest(ctx context.Context) (table.Instant, error) {
	states, err := h.states(ctx, h.db)
	if err != nil {
		return 0, err
	}
	var latest table.Instant
	for _, name := range h.tables(states) {
		mark, err := h.latestMark(ctx, name)
		if err != nil {
			return 0, err
		}
		latest = max(latest, states[name].Reached.Cut, mark.Since, mark.Gap.Until)
	}
	if latest == 0 {
		return 0, fmt.Errorf("the pipeline %q has no table yet; start it, and try again", h.settings.Name)
	}
	return latest + 1, nil
}

func (h *holder) states(ctx context.Context, db mysql.Querier) (map[table.Name]state, error) {
	states, err := h.ledger.list(ctx, db, h.settings.Name)
	return states, h.db.Explain(err)
}

func (h *holder) tables(states map[table.Name]state) []table.Name {
	switch {
	case len(h.hold.Tables) > 0:
		return h.hold.Tables
	case h.pipeline != nil:
		return h.pipeline.Tables(stream.Out)
	}
	return slices.SortedFunc(maps.Keys(states), table.Name.Compare)
}

func (h *holder) latestMark(ctx context.Context, name table.Name) (stream.Watermark, error) {
	if h.pipeline == nil {
		return stream.Watermark{Final: true}, nil
	}
	head, err := h.pipeline.Latest(ctx, stream.Out, name)
	return head.Mark, err
}

// settle publishes the hold, unless a table has passed it, and waits until all stand at it.
func (h *holder) settle(ctx context.Context) error {
	waiting, err := h.survey(ctx, h.db)
	switch {
	case err != nil:
		return err
	case h.pipeline == nil && len(waiting) > 0:
		return fmt.Errorf("the mirror has not finished loading %s; run the pipeline to its end, or set kafka.brokers to reach one that is running", waiting[0])
	case h.pipeline == nil:
		return nil
	}
	if h.version, err = h.publish(ctx); err != nil {
		return err
	}
	for began, reported := time.Now(), time.Now(); ; {
		waiting, err := h.survey(ctx, h.db)
		if err != nil || (len(waiting) == 0 && (len(h.hold.Tables) > 0 || h.pipeline.Complete(stream.Out))) {
			return err
		}
		if time.Since(reported) > reportInterval {
			h.report(waiting)
			reported = time.Now()
		}
		if h.hold.Expires != 0 && time.Until(h.hold.Expires.In(time.UTC)) < leaseLength/2 {
			if _, err := h.publish(ctx); err != nil {
				return err
			}
		}
		if err := retry.Sleep(ctx, min(5*time.Millisecond+time.Since(began)/4, time.Second)); err != nil {
			return err
		}
	}
}

func (h *holder) publish(ctx context.Context) (version int64, err error) {
	if h.hold.Holder != operatorHolder {
		h.hold.Expires = table.InstantOf(time.Now().Add(leaseLength))
	}
	return replaceHold(ctx, h.pipeline, h.hold.Holder, h.hold)
}

// letGo lifts the hold if this holder has published it, also when the command is being interrupted.
func (h *holder) letGo(ctx context.Context) {
	if h.version == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
	defer cancel()
	if err := lift(ctx, h.pipeline, h.hold.Holder); err != nil {
		h.log.Warn("could not lift the hold on the mirror", "error", err)
	}
	h.version = 0
}
