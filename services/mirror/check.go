package mirror

import (
	"context"
	"errors"
	"fmt"

	"github.com/redoflow/redoflow/libs/mysql"
	"github.com/redoflow/redoflow/libs/settings"
	"github.com/redoflow/redoflow/libs/table"
)

// Check reports all that would keep the mirror from storing tables of these definitions. It changes nothing.
func Check(ctx context.Context, s *settings.Settings, defs []*table.Definition) error {
	db, err := connect(s, 0)
	if err != nil {
		return err
	}
	defer db.Close()
	server, err := db.Inspect(ctx)
	if err != nil {
		return err
	}
	if err := server.CheckVersion(); err != nil {
		return err
	}
	if server.ReadOnly {
		return fmt.Errorf("MySQL at %s is read-only; point mirror.dsn at the primary", db.Address())
	}
	c := checker{settings: s, db: db, server: server, ledger: ledgerOf(s), places: map[string]table.Name{}}
	if err := c.checkPrivileges(ctx, defs); err != nil {
		return err
	}
	var findings []error
	for _, def := range defs {
		err := c.checkTable(ctx, def)
		if err != nil && table.AsFault(err) == nil {
			return db.Explain(err)
		}
		findings = append(findings, err)
	}
	return errors.Join(findings...)
}

type checker struct {
	settings *settings.Settings
	db       *mysql.DB
	server   mysql.Server
	ledger   ledger
	places   map[string]table.Name
}

// checkPrivileges prepares statements without running them, since the server checks privileges before it looks for the table.
func (c checker) checkPrivileges(ctx context.Context, defs []*table.Definition) error {
	samples := []mysql.TableName{{Database: c.ledger.database, Table: "mirror_states"}}
	for _, def := range defs {
		samples = append(samples, mysql.NameOf(def.Name))
	}
	var findings []error
	checked := map[string]bool{}
	for _, sample := range samples {
		if checked[sample.Database] {
			continue
		}
		checked[sample.Database] = true
		for _, statement := range []string{"SELECT 1 FROM %s", "INSERT INTO %s VALUES ()", "UPDATE %s SET c = 1", "DELETE FROM %s", "CREATE TABLE %s (c int)"} {
			prepared, err := c.db.PrepareContext(ctx, fmt.Sprintf(statement, sample.Quoted()))
			if err == nil {
				_ = prepared.Close()
			}
			if mysql.LacksPrivilege(err) {
				findings = append(findings, fmt.Errorf("MySQL at %s: %w. Fix: %s", c.db.Address(), err, grantRemedy(sample.Database)))
				break
			}
		}
	}
	return errors.Join(findings...)
}

func (c checker) checkTable(ctx context.Context, def *table.Definition) error {
	key, options := ledgerKey(def.Name, c.server), c.settings.Mirror.Tables.For(def.Name)
	if earlier, taken := c.places[key]; taken && earlier != def.Name {
		return rivalFault(state{Pipeline: c.settings.Name, Table: earlier}, c.settings.Name, def.Name)
	}
	c.places[key] = def.Name
	layout, err := mysql.NewLayout(def, options)
	if err != nil {
		return err
	}
	stored, err := c.ledger.read(ctx, c.db, key)
	if err != nil {
		return err
	}
	if stored.Layout == nil {
		_, err = planFor(ctx, c.db, layout, options)
		return err
	}
	actual, err := mysql.Describe(ctx, c.db, layout.Name)
	if err != nil || actual == nil || stored.Pending != nil {
		return err
	}
	if fault := rivalFault(stored.state, c.settings.Name, def.Name); fault != nil {
		return fault
	}
	return checkUnchanged(stored.Layout, actual)
}
