package http01

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Port is that of every challenge's Service, and the responder's by default.
const Port = 8089

// ReasonNoAddress means that signpost has no address at which an ingress controller can reach it.
const ReasonNoAddress = "NoSolverAddress"

// Auto is the address that means Port, or any if that is taken, on the host that the process serves HTTP on.
const Auto = "auto"

// Listen opens the responder's port.
func Listen(ctx context.Context, address, httpAddress string) (net.Listener, error) {
	var config net.ListenConfig
	if address != Auto {
		return config.Listen(ctx, "tcp", address)
	}
	host, _, _ := net.SplitHostPort(httpAddress)
	listener, err := config.Listen(ctx, "tcp", net.JoinHostPort(host, fmt.Sprint(Port)))
	if err != nil {
		return config.Listen(ctx, "tcp", net.JoinHostPort(host, "0"))
	}
	return listener, nil
}

// Address is where the cluster can reach this process.
func (r *Router) Address(ctx context.Context) (netip.Addr, error) {
	addr := r.Listening.Addr().Unmap()
	if !addr.IsValid() {
		return addr, fault.NeedsPerson(ReasonNoAddress, "HTTP-01 is switched off; set --http01-address, or use a dns01 solver")
	}
	if addr.IsUnspecified() {
		var err error
		if addr, err = netip.ParseAddr(os.Getenv("POD_IP")); err != nil {
			addr = r.towardsAPIServer(ctx)
		}
	}
	if !addr.IsGlobalUnicast() {
		return addr, fault.NeedsPerson(ReasonNoAddress, "HTTP-01 needs an address at which the ingress controller reaches signpost, and it has only loopback; set --http01-address")
	}
	return addr, nil
}

// towardsAPIServer is the local address of the route to the API server. Nothing is sent.
func (r *Router) towardsAPIServer(ctx context.Context) (addr netip.Addr) {
	server, err := url.Parse(r.Cluster.Env.Config.Host)
	if err != nil {
		return addr
	}
	conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(server.Hostname(), cmp.Or(server.Port(), "443")))
	if err != nil {
		return addr
	}
	defer conn.Close()
	local, _ := netip.ParseAddrPort(conn.LocalAddr().String())
	return local.Addr().Unmap()
}

// replica is a process that answers challenges. Its pod and node are empty if they are not known.
type replica struct {
	address netip.Addr
	pod     corev1.ObjectReference
	node    string
}

func replicaIn(pod *corev1.Pod, address netip.Addr) replica {
	return replica{address, corev1.ObjectReference{Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}, pod.Spec.NodeName}
}

// replicas are this process, and then the ready pods that share its controller.
func (r *Router) replicas(ctx context.Context) ([]replica, error) {
	own, err := r.Address(ctx)
	if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	key := work.Key{Namespace: r.Cluster.Env.OwnNamespace, Name: os.Getenv("POD_NAME")}
	if key.Name == "" || r.Cluster.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingFields{"metadata.name": key.Name}) != nil || len(pods.Items) == 0 {
		return []replica{{address: own}}, nil
	}
	self := pods.Items[0].DeepCopy()
	replicas, owner := []replica{replicaIn(self, own)}, metav1.GetControllerOf(self)
	if owner == nil || r.Cluster.List(ctx, &pods, client.InNamespace(key.Namespace), client.MatchingLabels(self.Labels)) != nil {
		return replicas, nil
	}
	for _, pod := range pods.Items {
		ready := pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
			return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
		})
		addr, err := netip.ParseAddr(pod.Status.PodIP)
		if other := metav1.GetControllerOf(&pod); err == nil && addr != own && addr.Is4() == own.Is4() && ready && other != nil && other.UID == owner.UID {
			replicas = append(replicas, replicaIn(&pod, addr))
		}
	}
	return replicas, nil
}
