package transform

import (
	"context"

	"github.com/redoflow/redoflow/libs/control"
	"github.com/redoflow/redoflow/libs/rules"
	"github.com/redoflow/redoflow/libs/stream"
	"github.com/redoflow/redoflow/libs/table"
)

// appliedRule is what was last applied to a target; schemas/applied_rule.avsc explains its fields.
type appliedRule struct {
	Rule         string                          `json:"rule"`
	Lookups      string                          `json:"lookups"`
	Source       control.JSON[*table.Definition] `json:"source"`
	Blocked      control.JSON[*table.Definition] `json:"blocked"`
	StaleEpoch   uint64                          `json:"stale_epoch"`
	StaleBecause string                          `json:"stale_because"`
}

var appliedRules = control.NewKind[appliedRule]("applied_rule", 1)

// notePlan records a plan before it is used. If rows already delivered would now come out otherwise, the log says so,
// and says so again at every start until a new snapshot has replaced them.
func (t *service) notePlan(ctx context.Context, plan *rules.Plan, w *stream.Writer) error {
	version, epoch := t.rules.Version(w.Table()), w.Last().Epoch
	entry, err := appliedRules.Update(ctx, t.pipeline.Store(), w.Table().Quoted(), func(old control.Entry[appliedRule]) (appliedRule, bool) {
		was := old.Value
		now := appliedRule{Rule: version.Rule, Lookups: version.Lookups, StaleEpoch: was.StaleEpoch, StaleBecause: was.StaleBecause}
		if version.Rule != "" {
			now.Source.Value = plan.Source
		}
		switch drifted := plan.Drift(was.Source.Value); {
		case was.Rule != now.Rule:
			now.StaleEpoch, now.StaleBecause = epoch, "its rule has changed"
		case was.Lookups != now.Lookups:
			now.StaleEpoch, now.StaleBecause = epoch, "the content of a lookup has changed"
		case drifted != "":
			now.StaleEpoch, now.StaleBecause = epoch, "DDL has changed the column "+drifted+", which its rule reads"
		default:
			return now, !now.Source.Value.Equal(was.Source.Value) || was.Blocked.Value != nil
		}
		return now, true
	})
	if stale := entry.Value.StaleEpoch; err == nil && stale > 0 && stale >= epoch {
		t.log.Warn("this table needs a resnapshot for its old rows, since "+entry.Value.StaleBecause,
			"table", w.Table().String(), "fix", "redoflow resnapshot "+plan.Source.Name.Quoted())
	}
	return err
}

// noteBlocked records the definition at which a table has stopped, so that the next start accepts a rule mended for it.
func (t *service) noteBlocked(ctx context.Context, source *table.Definition, target table.Name) error {
	_, err := appliedRules.Update(ctx, t.pipeline.Store(), target.Quoted(), func(old control.Entry[appliedRule]) (appliedRule, bool) {
		now := old.Value
		now.Blocked.Value = source
		return now, source.Name == t.rules.Source(target) && !source.Equal(old.Value.Blocked.Value)
	})
	return err
}
