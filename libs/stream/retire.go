package stream

import (
	"context"

	"github.com/redoflow/redoflow/libs/control"
	"github.com/redoflow/redoflow/libs/table"
)

// retire makes the watermark Final and Retired for each table that the settings or rules no longer feed, so that
// nothing waits for it. Its topic and what was delivered stay, and a writer may take it up again.
func (p *Pipeline) retire(ctx context.Context, topics Topics, isFed func(name, source table.Name) bool) error {
	for _, name := range p.Tables(topics) {
		_, err := heads.Update(ctx, p.store, keyOf(topics, name), func(old control.Entry[storedHead]) (storedHead, bool) {
			head := old.Value
			if head.Mark.Retired || isFed(name, head.Source) {
				return head, false
			}
			p.log.Warn("a table is no longer fed, and keeps what it has", "topic", topics.Of(p.settings.Name, name))
			head.Mark.Final, head.Mark.Retired = true, true
			return head, true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
