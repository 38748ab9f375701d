// An operator on client-go's typed clients, with leader election. For each ConfigMap that is
// labelled as a team it keeps a ClusterRole, and it removes those whose team has gone.
//
// Without the line that ends in "the guard", it removes one on the word of its cache.
package main

import (
	"context"
	"log"
	"os"
	"time"

	rbac "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/errors"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const label = "hunt.example/team"

func main() {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		log.Fatal(err)
	}
	config.QPS, config.Burst = 100, 100
	config.ContentType = "application/vnd.kubernetes.protobuf"
	client := kubernetes.NewForConfigOrDie(config)
	leaderelection.RunOrDie(context.Background(), leaderelection.LeaderElectionConfig{
		Lock: &resourcelock.LeaseLock{
			LeaseMeta:  meta.ObjectMeta{Namespace: "default", Name: "teams"},
			Client:     client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: time.Now().String()},
		},
		// Longer than the scenario's patience, so a hunt that left the Lease would raise an alarm.
		LeaseDuration: 60 * time.Second,
		RenewDeadline: 30 * time.Second,
		RetryPeriod:   time.Second,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(ctx context.Context) { lead(ctx, client, os.Getenv("NAMESPACE")) },
			OnStoppedLeading: func() { log.Fatal("no longer the leader") },
		},
	})
}

func lead(ctx context.Context, client kubernetes.Interface, namespace string) {
	factory := informers.NewSharedInformerFactoryWithOptions(client, 0,
		informers.WithNamespace(namespace),
		informers.WithTweakListOptions(func(options *meta.ListOptions) { options.LabelSelector = label }))
	teams, roles := factory.Core().V1().ConfigMaps(), factory.Rbac().V1().ClusterRoles()
	woken := make(chan struct{}, 1)
	wake := func(any) {
		select {
		case woken <- struct{}{}:
		default:
		}
	}
	handler := cache.ResourceEventHandlerFuncs{
		AddFunc: wake, UpdateFunc: func(_, _ any) { wake(nil) }, DeleteFunc: wake,
	}
	teams.Informer().AddEventHandler(handler)
	roles.Informer().AddEventHandler(handler)
	factory.Start(ctx.Done())
	factory.WaitForCacheSync(ctx.Done())

	// The server's word on a team that the cache does not have.
	isGone := func(name string) (bool, error) {
		var err error = errors.NewNotFound(rbac.Resource("configmaps"), name)
		_, err = client.CoreV1().ConfigMaps(namespace).Get(ctx, name, meta.GetOptions{}) // the guard
		if errors.IsNotFound(err) {
			return true, nil
		}
		return false, err
	}
	pass := func() error {
		wanted, _ := teams.Lister().List(labels.Everything())
		for _, team := range wanted {
			if _, err := roles.Lister().Get("team-" + team.Name); err == nil {
				continue
			}
			about := meta.ObjectMeta{Name: "team-" + team.Name, Labels: map[string]string{label: team.Name}}
			_, err := client.RbacV1().ClusterRoles().Create(ctx, &rbac.ClusterRole{ObjectMeta: about}, meta.CreateOptions{})
			if err != nil {
				return err
			}
		}
		kept, _ := roles.Lister().List(labels.Everything())
		for _, role := range kept {
			if _, err := teams.Lister().ConfigMaps(namespace).Get(role.Labels[label]); err == nil {
				continue
			}
			gone, err := isGone(role.Labels[label])
			if gone {
				err = client.RbacV1().ClusterRoles().Delete(ctx, role.Name, *meta.NewPreconditionDeleteOptions(string(role.UID)))
			}
			if err != nil && !errors.IsNotFound(err) {
				return err
			}
		}
		return nil
	}
	for range woken {
		if err := pass(); err != nil {
			log.Print(err)
			time.AfterFunc(200*time.Millisecond, func() { wake(nil) })
		}
	}
}
