//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const gatewayManifest = `apiVersion: gateway.networking.k8s.io/v1
kind: Gateway
metadata: {name: edge}
spec:
  gatewayClassName: bench
  listeners: [{name: web, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
status:
  addresses: [{type: IPAddress, value: %s}]
`

func init() {
	if err := gatewayv1.Install(cluster.Scheme); err != nil {
		panic(err)
	}
}

func routesTitle() string { return thousands(*routeCount) + " HTTPRoutes" }

func newRouteRow() row {
	return row{"New route to DNS answer among " + routesTitle(), seconds, []aim{{text: "2× an Ingress's", limit: 2, of: signpost, in: latencyRow(*size).title}}}
}

func routeWriteRow() row {
	return row{title: "Of that, the API server's write of the route", unit: seconds}
}

func gatewayAddressRow() row {
	return row{title: "The Gateway's address changes, " + routesTitle() + " on BIND", unit: seconds}
}

func gatewayWritesRow() row {
	return row{"The Gateway's address changes: writes to the Cloudflare stand-in", count, fullBatches(*routeCount)}
}

// createRoute creates a route for the host name.ZONE, and returns the write by which the Gateway's controller accepts it.
func createRoute(c *cluster.Cluster, namespace, name string) (accept func() error, _ error) {
	parent := gatewayv1.ParentReference{Namespace: new(gatewayv1.Namespace("default")), Name: "edge"}
	route := &gatewayv1.HTTPRoute{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{"signpost.dev/publish": "true"}}}
	route.Spec.ParentRefs, route.Spec.Hostnames = []gatewayv1.ParentReference{parent}, []gatewayv1.Hostname{gatewayv1.Hostname(name + "." + zone)}
	err := c.Client.Create(context.Background(), route)
	route.Status.Parents = []gatewayv1.RouteParentStatus{{ParentRef: parent, ControllerName: "example.com/bench", Conditions: []metav1.Condition{
		{Type: "Accepted", Status: metav1.ConditionTrue, Reason: "Accepted", ObservedGeneration: 1, LastTransitionTime: metav1.Now()},
	}}}
	return func() error { return c.Client.Status().Update(context.Background(), route) }, err
}

// routes measures a new route, and a new address of the Gateway that all routes share.
func (r *results) routes(t *testing.T) {
	c := newCluster(t, false)
	c.InstallGatewayCRDs(t)
	moveGateway := func(t lab.T, address string) { c.Apply(t, fmt.Sprintf(gatewayManifest, address)) }
	createAll(t, 0, *routeCount, func(i int) error {
		accept, err := createRoute(c, "default", fmt.Sprint("host-", i))
		if err != nil {
			return err
		}
		return accept()
	})
	inTurn(t, map[subject]int{signpost: runsOf(signpost, false), fastest: runsOf(fastest, false, externalDNSPath)}, func(t *testing.T, s subject) {
		defer func() {
			lab.Must(t, c.Client.DeleteAllOf(context.Background(), &gatewayv1.HTTPRoute{}, client.InNamespace(probeNamespace)))
		}()
		moveGateway(t, oldAddress)
		p := publishFrom(t, c, s, "gateway-httproute")
		defer p.Kill()
		awaitZone(t, p, *routeCount, oldAddress)
		start := time.Now()
		moveGateway(t, fixedTarget)
		r.add(t, gatewayAddressRow(), s, awaitZone(t, p, *routeCount, fixedTarget).Sub(start).Seconds())

		awaitCalm(t, p.Process)
		var writes []float64
		latencies, _ := newNames(t, p, func(t lab.T, i int) (string, func() error) {
			name := fmt.Sprint("new-", i)
			accept, err := createRoute(c, probeNamespace, name)
			lab.Must(t, err)
			return name + "." + zone, func() error {
				defer func(start time.Time) { writes = append(writes, time.Since(start).Seconds()) }(time.Now())
				return accept()
			}
		})
		if r.add(t, newRouteRow(), s, quantile(latencies, 0.5)); s == signpost {
			r.add(t, routeWriteRow(), s, quantile(writes, 0.5))
		}
	})
	inTurn(t, map[subject]int{signpost: runsOf(signpost, false)}, func(t *testing.T, s subject) {
		moveGateway(t, oldAddress)
		writes, _ := cloudflareRequests(t, c, *routeCount, func() { moveGateway(t, newAddress) })
		r.add(t, gatewayWritesRow(), s, float64(writes))
	})
}
