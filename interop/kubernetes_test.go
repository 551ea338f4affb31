package interop

import (
	"net/http"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apps "k8s.io/api/apps/v1"
	core "k8s.io/api/core/v1"
	policy "k8s.io/api/policy/v1"
	"sigs.k8s.io/yaml"
)

// manifest decodes a file into Kubernetes's own type, refusing fields that it lacks.
func manifest[T any](t *testing.T, name string) (object T) {
	t.Helper()
	require.NoError(t, yaml.UnmarshalStrict([]byte(readFile(t, "../deploy/kubernetes/"+name)), &object))
	return object
}

func TestKubernetesManifestsAgree(t *testing.T) {
	t.Parallel()
	deployment := manifest[apps.Deployment](t, "deployment.yaml").Spec
	front := manifest[core.Service](t, "service.yaml").Spec
	budget := manifest[policy.PodDisruptionBudget](t, "disruption-budget.yaml").Spec
	for _, selector := range []map[string]string{deployment.Selector.MatchLabels, front.Selector, budget.Selector.MatchLabels} {
		assert.Equal(t, deployment.Template.Labels, selector)
	}

	container := deployment.Template.Spec.Containers[0]
	numbers, ports := map[string]int{}, map[string]int{}
	for _, variable := range container.Env {
		if number, err := strconv.Atoi(variable.Value); err == nil {
			numbers[variable.Name] = number
		}
	}
	for _, port := range container.Ports {
		ports[port.Name] = int(port.ContainerPort)
	}
	assert.Equal(t, map[string]int{"http": numbers["HTTP_PORT"], "metrics": numbers["METRICS_PORT"]}, ports)
	for _, probe := range []*core.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		assert.Equal(t, "http", probe.HTTPGet.Port.String())
	}
	require.Len(t, front.Ports, 1, "the metrics port stays out of the Service")
	assert.Equal(t, "http", front.Ports[0].TargetPort.String())

	delay := time.Duration(numbers["SHUTDOWN_DELAY_MS"]) * time.Millisecond
	drain := time.Duration(numbers["SHUTDOWN_DRAIN_TIMEOUT_MS"]) * time.Millisecond
	require.Positive(t, drain)
	unwind, hooks, lastSpans := time.Second, max(drain, 5*time.Second), 2*time.Second
	assert.Greater(t, time.Duration(*deployment.Template.Spec.TerminationGracePeriodSeconds)*time.Second, delay+drain+unwind+hooks+lastSpans)
}

func TestExampleAnswersThePodsProbesAndLeavesGracefully(t *testing.T) {
	t.Parallel()
	container := manifest[apps.Deployment](t, "deployment.yaml").Spec.Template.Spec.Containers[0]
	var env []string
	for _, variable := range container.Env {
		env = append(env, variable.Name+"="+variable.Value)
	}
	app := startExample(t, env...)
	statusOf := func(t require.TestingT, path string) int {
		status, _ := fetch(t, app.url+path)
		return status
	}
	for _, probe := range []*core.Probe{container.StartupProbe, container.LivenessProbe, container.ReadinessProbe} {
		assert.Equal(t, http.StatusOK, statusOf(t, probe.HTTPGet.Path), probe.HTTPGet.Path)
	}
	assert.Equal(t, http.StatusNotFound, statusOf(t, "/metrics"))

	require.NoError(t, app.process.Signal(syscall.SIGTERM))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, http.StatusServiceUnavailable, statusOf(c, container.ReadinessProbe.HTTPGet.Path))
	})
	assert.Equal(t, http.StatusOK, statusOf(t, container.LivenessProbe.HTTPGet.Path))
	assert.Equal(t, http.StatusOK, statusOf(t, "/status"), "it serves through the delay")
	assert.NoError(t, app.wait())
}
