package chart

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/goccy/go-yaml"

	"github.com/redoflow/redoflow/integration/stack"
)

func TestInstallAndUpgrade(t *testing.T) {
	t.Parallel()
	cluster, err := stack.StartKubernetes(t.TempDir())
	stack.Require(t, err)
	t.Cleanup(cluster.Kill)
	_, err = cluster.Request(http.MethodPost, "/api/v1/namespaces", `metadata: {name: data, labels: {pod-security.kubernetes.io/enforce: restricted}}`)
	must(t, err)
	apply := func(args ...string) {
		t.Helper()
		if out := mustHelm(t, append(args, "--kubeconfig", cluster.Kubeconfig, "-n", "data")...); strings.Contains(strings.ToLower(out), "warning") {
			t.Errorf("helm %s warns:\n%s", args[0], out)
		}
	}
	get := func(path string) (o object) {
		t.Helper()
		answer, err := cluster.Request(http.MethodGet, path, "")
		must(t, err)
		must(t, yaml.Unmarshal(answer, &o))
		return o
	}
	// A Deployment's generation rises with each change to it, which for the pod's template means a rolling restart.
	wantGeneration := func(want int) {
		t.Helper()
		for _, service := range allServices {
			if got := get("/apis/apps/v1/namespaces/data/deployments/crm-redoflow-" + service).Metadata.Generation; got != want {
				t.Errorf("%s is at generation %d, want %d", service, got, want)
			}
		}
	}

	apply("install", "crm", chartDir, "-f", example)
	apply("upgrade", "crm", chartDir, "-f", example)
	wantGeneration(1)

	const gbk = "# \xc0\xbc\xd6\xdd\r\n"
	apply("upgrade", "crm", chartDir, "-f", example, "--set-file", "rules="+saved(t, gbk))
	wantGeneration(2)
	if got := get("/api/v1/namespaces/data/configmaps/crm-redoflow").file(t, "rule.conf"); got != gbk {
		t.Errorf("rule.conf = %q, want %q", got, gbk)
	}

	apply("upgrade", "crm", chartDir, "-f", example, "-f", "testdata/everything.yaml")
	wantGeneration(3)
	get("/apis/networking.k8s.io/v1/namespaces/data/networkpolicies/crm-redoflow")
	get("/apis/policy/v1/namespaces/data/poddisruptionbudgets/crm-redoflow-mirror")

	// No controller makes pods here, so each is offered to the restricted namespace directly.
	rendered := render(t, "-f", example, "-f", "testdata/everything.yaml")
	pods := []string{rendered["Pod/check"].text}
	for _, service := range allServices {
		var deployment struct {
			Spec struct{ Template struct{ Spec any } }
		}
		must(t, yaml.Unmarshal([]byte(rendered["Deployment/"+service].text), &deployment))
		pod, err := json.Marshal(map[string]any{"metadata": map[string]string{"name": service}, "spec": deployment.Spec.Template.Spec})
		must(t, err)
		pods = append(pods, string(pod))
	}
	for _, pod := range pods {
		_, err := cluster.Request(http.MethodPost, "/api/v1/namespaces/data/pods?dryRun=All&fieldValidation=Strict", pod)
		must(t, err)
	}

	apply("uninstall", "crm")
	if _, err := cluster.Request(http.MethodGet, "/apis/apps/v1/namespaces/data/deployments/crm-redoflow-files", ""); err == nil {
		t.Error("a Deployment outlived the release")
	}
	if claim, err := cluster.Request(http.MethodGet, "/api/v1/namespaces/data/persistentvolumeclaims/crm-redoflow-files", ""); err != nil || strings.Contains(string(claim), "deletionTimestamp") {
		t.Errorf("the claim went with the release: %v", err)
	}
}
