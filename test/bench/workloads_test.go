//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

const (
	fewWorkloads, manyWorkloads = 150, 600

	myKindManifest = `{apiVersion: mygroup.k8s.io/v1beta1, kind: MyKind, metadata: {name: app-%[1]d, namespace: %[2]s}, spec: {deploymentName: app-%[1]d, replicas: 1}}`
)

func workloadsRow(objects int) row {
	r := row{title: fmt.Sprintf("CPU for %d new MyKinds", objects), unit: seconds}
	if objects == manyWorkloads {
		const linear = manyWorkloads / fewWorkloads
		r.aims = []aim{{text: fmt.Sprintf("%d× that for %d", linear, fewWorkloads), limit: linear, of: signpost, in: workloadsRow(fewWorkloads).title}}
	}
	return r
}

// workloads counts from the process's start until each MyKind has its Deployment, and the process is idle.
func (r *results) workloads(t *testing.T) {
	c := newCluster(t, false)
	inTurn(t, map[subject]int{signpost: runsOf(signpost, false)}, func(t *testing.T, s subject) {
		for _, objects := range []int{fewWorkloads, manyWorkloads} {
			namespace := c.Namespace(t)
			createAll(t, 0, objects, func(i int) error { return create(c, fmt.Sprintf(myKindManifest, i, namespace)) })
			operator := lab.Signpost(t, "run", "--dns=false", "--enable=workloads", "--kubeconfig="+c.Kubeconfig, "--namespace="+namespace)
			awaitIdle(t, operator.Process)
			deployments, err := c.Clientset.AppsV1().Deployments(namespace).List(context.Background(), metav1.ListOptions{})
			lab.Must(t, err)
			if len(deployments.Items) != objects {
				t.Fatalf("%d MyKinds have %d Deployments", objects, len(deployments.Items))
			}
			r.add(t, workloadsRow(objects), s, operator.CPUTime(t).Seconds())
			operator.Kill()
		}
	})
}
