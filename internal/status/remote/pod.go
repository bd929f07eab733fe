package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/status/view"
)

const clusterTimeout = 15 * time.Second

// ErrNoPod means that the cluster runs no signpost that the search can see.
var ErrNoPod = errors.New("no running signpost pod was found")

// Search says where to look for the operator's pod.
type Search struct {
	Config *rest.Config
	// Namespace is empty for all. A user who may not list pods everywhere gets Fallback.
	Namespace, Fallback string
	Selector            string
}

// Connect opens a port-forward to the leader or, if none leads, to another replica.
func (s Search) Connect(ctx context.Context) (*Client, error) {
	core, err := coreclient.NewForConfig(s.Config)
	if err != nil {
		return nil, err
	}
	pods, err := s.pods(ctx, core)
	if err != nil {
		return nil, err
	}
	var best *Client
	var failure error
	for _, pod := range pods {
		client, leads, err := s.try(ctx, core, &pod, len(pods) > 1)
		if err != nil {
			failure = cmp.Or(failure, err)
			continue
		}
		if best != nil {
			best.Close()
		}
		if best = client; leads {
			break
		}
	}
	if best == nil {
		return nil, failure
	}
	return best, nil
}

// try opens a port-forward to one pod. Without checkLeader, the pod is taken to lead.
func (s Search) try(ctx context.Context, core *coreclient.CoreV1Client, pod *corev1.Pod, checkLeader bool) (_ *Client, leads bool, _ error) {
	target := core.RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	client, err := forward(ctx, s.Config, target, httpPort(pod))
	if err != nil {
		return nil, false, fmt.Errorf("port-forward to pod %s/%s (or pass --server): %w", pod.Namespace, pod.Name, err)
	}
	if client.Place = "pod " + pod.Namespace + "/" + pod.Name; !checkLeader {
		return client, true, nil
	}
	status, err := client.Status(ctx, view.Query{State: view.Failed})
	if err != nil {
		client.Close()
	}
	return client, status.Leader, err
}

// pods lists the running replicas of the one install that matches.
func (s Search) pods(ctx context.Context, core *coreclient.CoreV1Client) ([]corev1.Pod, error) {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	options := metav1.ListOptions{LabelSelector: s.Selector, FieldSelector: "status.phase=Running"}
	list, err := core.Pods(s.Namespace).List(ctx, options)
	if apierrors.IsForbidden(err) && s.Namespace == "" {
		list, err = core.Pods(s.Fallback).List(ctx, options)
	}
	if apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("%w; pass -n or --server: %w", ErrNoPod, err)
	} else if err != nil {
		return nil, fmt.Errorf("look for signpost's pod (or pass --server): %w", fault.WithoutURL(err))
	}
	var installs []string
	for _, pod := range list.Items {
		installs = append(installs, fmt.Sprintf("-n %s --selector %s,app.kubernetes.io/instance=%s", pod.Namespace, s.Selector, pod.Labels["app.kubernetes.io/instance"]))
	}
	slices.Sort(installs)
	switch installs = slices.Compact(installs); len(installs) {
	case 0:
		return nil, fmt.Errorf("%w with the labels %s; pass -n, --selector or --server", ErrNoPod, s.Selector)
	case 1:
		return list.Items, nil
	}
	return nil, fmt.Errorf("several installs run here; choose one:\n  %s", strings.Join(installs, "\n  "))
}

// httpPort is the port named http. Sidecars come after the operator's container.
func httpPort(pod *corev1.Pod) int32 {
	for _, port := range pod.Spec.Containers[0].Ports {
		if port.Name == "http" {
			return port.ContainerPort
		}
	}
	return 8080
}

// forward does what kubectl port-forward does, on a free loopback port.
func forward(ctx context.Context, config *rest.Config, target *url.URL, port int32) (*Client, error) {
	transport, upgrader, err1 := spdy.RoundTripperFor(config)
	websocket, err2 := portforward.NewSPDYOverWebsocketDialerForStreaming(target, config)
	if err := errors.Join(err1, err2); err != nil {
		return nil, err
	}
	dialer := portforward.NewFallbackDialerForStreaming(websocket,
		spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, target),
		func(err error) bool { return httpstream.IsUpgradeFailure(err) || httpstream.IsHTTPSProxyError(err) })
	stop, ready, failed := make(chan struct{}), make(chan struct{}), make(chan error, 1)
	forwarder, err := portforward.NewOnAddressesForStreaming(dialer, []string{"127.0.0.1"}, []string{fmt.Sprint("0:", port)}, stop, ready, io.Discard, io.Discard)
	if err != nil {
		return nil, err
	}
	go func() { failed <- forwarder.ForwardPorts() }()
	select {
	case <-ready:
		var ports []portforward.ForwardedPort
		if ports, err = forwarder.GetPorts(); err == nil {
			return &Client{base: &url.URL{Scheme: "http", Host: fmt.Sprint("127.0.0.1:", ports[0].Local)}, stop: func() { close(stop) }}, nil
		}
	case err = <-failed:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(clusterTimeout):
		err = fmt.Errorf("no answer within %s", clusterTimeout)
	}
	close(stop)
	return nil, err
}
