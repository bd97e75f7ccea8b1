package security

import (
	"fmt"
	"testing"
)

func TestMySQL(t *testing.T) {
	t.Parallel()
	certs := newCertificates(t)
	address, root := startMySQL(t, certs)
	mirror := func(credentials, tls string) string {
		section := fmt.Sprintf("mirror:\n  dsn: '%s@tcp(%s)/'\n", credentials, address)
		if tls != "" {
			section += "  tls: " + tls
		}
		return section
	}
	trust := trusting(certs.CA)

	for name, section := range map[string]string{
		"TLS":        mirror("redoflow:${PASSWORD}", trust),
		"mutual TLS": mirror("certified:${file:password}", certs.presenting(certs.Client)),
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, "crm", section)
			p.want(0, "", "check")
			p.want(0, "", "run")
			var rows string
			if err := root.QueryRow("SELECT GROUP_CONCAT(ID, NOTE) FROM CRM.T").Scan(&rows); err != nil || rows != "7x" {
				t.Errorf("the mirror holds %q, %v", rows, err)
			}
			for _, database := range []string{"CRM", "redoflow"} {
				_, err := root.Exec("DROP DATABASE " + database)
				must(t, err)
			}
		})
	}

	for name, c := range map[string]struct{ section, message string }{
		"no TLS":                {mirror("redoflow:${PASSWORD}", ""), "insecure transport"},
		"wrong password":        {mirror("redoflow:${WRONG}", trust), "password in mirror.dsn"},
		"another authority":     {mirror("redoflow:${PASSWORD}", trusting(certs.OtherCA)), "unknown authority"},
		"another name":          {mirror("redoflow:${PASSWORD}", certs.expectingAnotherName()), "other.test"},
		"no client certificate": {mirror("certified:${PASSWORD}", trust), "tls settings"},
		"expired certificate":   {mirror("certified:${PASSWORD}", certs.presenting(certs.Expired)), "expired on"},
		"no privileges":         {mirror("guest:${PASSWORD}", trust), "GRANT"},
		"a URL for a DSN":       {"mirror: {dsn: 'mysql://redoflow:${PASSWORD}@" + address + "/'}", "not a MySQL DSN"},
		"no slash":              {"mirror: {dsn: 'redoflow:${PASSWORD}@tcp(" + address + ")'}", "not a MySQL DSN"},
		"broken YAML":           {"mirror: {dsn: redoflow:" + marker + "@tcp(" + address + ")/, tls: [}", "not valid YAML"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, "crm", c.section)
			p.want(1, c.message, "check")
			p.want(1, c.message, "run")
		})
	}

	// The server gives no reason, so `run` takes this for an outage.
	t.Run("foreign certificate", func(t *testing.T) {
		newPipeline(t, "crm", mirror("certified:${PASSWORD}", certs.presenting(certs.Stranger))).want(1, "tls", "check")
	})
}
