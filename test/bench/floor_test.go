//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/miekg/dns"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	networking "k8s.io/client-go/kubernetes/typed/networking/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// The floor is this test binary, run again with floorCommand as its first argument.
const (
	floorCommand = "floor"
	floorSecret  = "FLOOR_TSIG_SECRET"
	floorKey     = "signpost."
	floorBatch   = 300
)

// runFloor is the least that any such tool must do: one list, written in
// batches, and then one update for each new Ingress. It checks nothing.
func runFloor(kubeconfig, server, secret string) error {
	ctx := context.Background()
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return err
	}
	config.ContentType = runtime.ContentTypeProtobuf
	ingresses := networking.NewForConfigOrDie(config).Ingresses("")
	list, err := ingresses.List(ctx, metav1.ListOptions{ResourceVersion: "0"})
	if err != nil {
		return err
	}
	events, err := ingresses.Watch(ctx, metav1.ListOptions{ResourceVersion: list.ResourceVersion})
	if err != nil {
		return err
	}
	client := &dns.Client{Net: "tcp", Timeout: time.Minute, TsigSecret: map[string]string{floorKey: secret}}
	conn, err := client.Dial(server)
	if err != nil {
		return err
	}
	send := func(batch ...networkingv1.Ingress) error {
		// A new Conn, or the update would be signed as part of the last one's exchange.
		reply, _, err := client.ExchangeWithConn(floorUpdate(batch), &dns.Conn{Conn: conn.Conn})
		if err == nil && reply.Rcode != dns.RcodeSuccess {
			return fmt.Errorf("the update got %s", dns.RcodeToString[reply.Rcode])
		}
		return err
	}
	for batch := range slices.Chunk(list.Items, floorBatch) {
		if err := send(batch...); err != nil {
			return err
		}
	}
	for event := range events.ResultChan() {
		if event.Type != watch.Added {
			continue
		}
		if err := send(*event.Object.(*networkingv1.Ingress)); err != nil {
			return err
		}
	}
	return errors.New("the watch ended")
}

// floorUpdate adds an address and a TXT record for each Ingress, as the others do.
func floorUpdate(batch []networkingv1.Ingress) *dns.Msg {
	msg := new(dns.Msg).SetUpdate(zone + ".")
	msg.Compress = true
	for _, ingress := range batch {
		host := ingress.Spec.Rules[0].Host + "."
		msg.Insert([]dns.RR{
			&dns.A{Hdr: dns.RR_Header{Name: host, Rrtype: dns.TypeA, Ttl: 60}, A: net.ParseIP(ingress.Annotations[targetAnnotation])},
			&dns.TXT{Hdr: dns.RR_Header{Name: "a-" + host, Rrtype: dns.TypeTXT, Ttl: 60}, Txt: []string{"owner=floor,resource=ingress/default/" + ingress.Name}},
		})
	}
	return msg.SetTsig(floorKey, dns.HmacSHA256, 300, time.Now().Unix())
}
