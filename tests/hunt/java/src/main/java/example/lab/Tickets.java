package example.lab;

import io.fabric8.kubernetes.api.model.ConfigMap;
import io.fabric8.kubernetes.api.model.ConfigMapBuilder;
import io.fabric8.kubernetes.api.model.ObjectMetaBuilder;
import io.javaoperatorsdk.operator.Operator;
import io.javaoperatorsdk.operator.api.config.informer.InformerEventSourceConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.Context;
import io.javaoperatorsdk.operator.api.reconciler.ControllerConfiguration;
import io.javaoperatorsdk.operator.api.reconciler.EventSourceContext;
import io.javaoperatorsdk.operator.api.reconciler.Reconciler;
import io.javaoperatorsdk.operator.api.reconciler.UpdateControl;
import io.javaoperatorsdk.operator.processing.event.source.EventSource;
import io.javaoperatorsdk.operator.processing.event.source.informer.InformerEventSource;
import java.util.List;
import java.util.Map;

/**
 * An operator on which hunts are tested. It keeps a ConfigMap with the subject of each Ticket. It is
 * correct, unless the variable BUG names one of the bugs that are planted below.
 */
@ControllerConfiguration(generationAwareEventProcessing = false)
public class Tickets implements Reconciler<Ticket> {
  private static final String BUG = System.getenv().getOrDefault("BUG", "");

  public static void main(String[] arguments) throws InterruptedException {
    var operator = new Operator();
    operator.register(new Tickets());
    operator.start();
    Thread.currentThread().join();
  }

  @Override
  public List<EventSource<?, Ticket>> prepareEventSources(EventSourceContext<Ticket> context) {
    var owned = InformerEventSourceConfiguration.from(ConfigMap.class, Ticket.class).build();
    return List.of(new InformerEventSource<>(owned, context));
  }

  @Override
  public UpdateControl<Ticket> reconcile(Ticket ticket, Context<Ticket> context) {
    var name = ticket.getMetadata().getName();
    var namespace = ticket.getMetadata().getNamespace();
    var stub =
        new ConfigMapBuilder()
            .withMetadata(new ObjectMetaBuilder().withNamespace(namespace).withName(name).build())
            .withData(Map.of("subject", ticket.getSpec().subject()))
            .build();
    stub.addOwnerReference(ticket).setController(true);

    var cached = context.getSecondaryResources(ConfigMap.class).stream().findFirst();
    if (BUG.equals("generates-names")) {
      stub.getMetadata().setName(cached.map(it -> it.getMetadata().getName()).orElse(null));
      stub.getMetadata().setGenerateName(name + "-");
    }
    if (stub.getMetadata().getName() == null) {
      context.getClient().resource(stub).create();
    } else if (cached.isEmpty() || !BUG.equals("creates-only")) {
      context.getClient().resource(stub).forceConflicts().serverSideApply();
    }

    var status = new Ticket.Status(ticket.getMetadata().getGeneration());
    if (status.equals(ticket.getStatus())) {
      return UpdateControl.noUpdate();
    }
    var patch = new Ticket();
    patch.setMetadata(new ObjectMetaBuilder().withNamespace(namespace).withName(name).build());
    patch.setStatus(status);
    return UpdateControl.patchStatus(patch);
  }
}
