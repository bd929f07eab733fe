package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert"
	"github.com/signpost-dev/signpost/internal/kube"
)

type renewOptions struct {
	kube               kube.Options
	all, allNamespaces bool
	selector           string
}

func renewCommand() *cobra.Command {
	var o renewOptions
	cmd := &cobra.Command{
		Use:   "renew [[NAMESPACE/]NAME...]",
		Short: "Have certificates issued again now",
		Long: `Renew sets the Issuing condition on Certificates. The operator then issues each
again, even one that is waiting after a failure. The Secret keeps its
certificate until the new one is in hand.`,
		Example: "  signpost renew -n shop shop-tls\n  signpost renew --all --all-namespaces",
		RunE:    o.run,
	}
	o.kube.AddClusterFlags(cmd.Flags())
	cmd.Flags().StringVarP(&o.kube.Namespace, "namespace", "n", "", "namespace of the Certificates (default: the kubeconfig's)")
	cmd.Flags().BoolVar(&o.all, "all", false, "renew every Certificate in the namespace")
	cmd.Flags().StringVarP(&o.selector, "selector", "l", "", "renew the Certificates that have these labels")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "apply --all or --selector to every namespace")
	return cmd
}

func (o *renewOptions) run(cmd *cobra.Command, names []string) error {
	if listing := o.all || o.selector != ""; listing == (len(names) > 0) || o.allNamespaces && !listing {
		return errors.New("give either the names of Certificates, or --all or --selector")
	}
	config, err := o.kube.RESTConfig()
	if err != nil {
		return err
	}
	config.Timeout = 30 * time.Second
	scheme := runtime.NewScheme()
	if err := certmanager.AddToScheme(scheme); err != nil {
		return err
	}
	cluster, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return err
	}
	keys, err := o.choose(cmd.Context(), cluster, names)
	for _, key := range keys {
		switch asked, failure := cert.Renew(cmd.Context(), cluster, key); {
		case failure != nil:
			err = errors.Join(err, fmt.Errorf("%s: %w", key, failure))
		case asked:
			fmt.Fprintf(cmd.OutOrStdout(), "%s will be renewed\n", key)
		default:
			fmt.Fprintf(cmd.OutOrStdout(), "%s is being issued already\n", key)
		}
	}
	if meta.IsNoMatchError(err) {
		return errors.New("this cluster has no Certificates: the cert-manager.io CRDs are not installed")
	}
	return err
}

func (o *renewOptions) choose(ctx context.Context, cluster client.Client, names []string) (keys []client.ObjectKey, err error) {
	namespace := cmp.Or(o.kube.Namespace, o.kube.OwnNamespace())
	for _, name := range names {
		key := client.ObjectKey{Namespace: namespace, Name: name}
		if before, after, found := strings.Cut(name, "/"); found {
			key = client.ObjectKey{Namespace: before, Name: after}
		}
		keys = append(keys, key)
	}
	if len(keys) > 0 {
		return keys, nil
	}
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	if o.allNamespaces {
		namespace = ""
	}
	var list certmanager.CertificateList
	if err := cluster.List(ctx, &list, client.InNamespace(namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, err
	}
	for _, c := range list.Items {
		keys = append(keys, client.ObjectKeyFromObject(&c))
	}
	if len(keys) == 0 {
		return nil, fmt.Errorf("no Certificate matches in %s", cmp.Or(namespace, "any namespace"))
	}
	return keys, nil
}
