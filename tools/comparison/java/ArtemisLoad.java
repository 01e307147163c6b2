import jakarta.jms.BytesMessage;
import jakarta.jms.CompletionListener;
import jakarta.jms.Connection;
import jakarta.jms.DeliveryMode;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageListener;
import jakarta.jms.MessageProducer;
import jakarta.jms.Session;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import org.apache.activemq.artemis.jms.client.ActiveMQConnectionFactory;

/**
 * Sends messages through a queue by JMS, and receives them on a second connection:
 * {@code URL QUEUE BYTES UNCONFIRMED IN_FLIGHT WARMUP SECONDS IS_PERSISTENT}.
 *
 * <p>It bounds and counts as {@code ringcast perf} does, and prints a line of the same JSON.
 */
public final class ArtemisLoad implements MessageListener, CompletionListener {
    private static final long PATIENCE_S = 20;

    /** A permit for each send that may yet go without a confirmation. */
    private final Semaphore unconfirmed;
    /** A permit for each message that may yet be sent without one being received. */
    private final Semaphore inFlight;

    // The consumer's thread writes these, and the main one reads them once all has arrived.
    private long received;
    private long outOfSequence;
    private long lastArrivalNs;

    private ArtemisLoad(final int mostUnconfirmed, final int mostInFlight) {
        unconfirmed = new Semaphore(mostUnconfirmed);
        inFlight = new Semaphore(mostInFlight);
    }

    public static void main(final String[] arguments) throws JMSException, InterruptedException {
        final String queue = arguments[1];
        final ByteBuffer body = ByteBuffer.allocate(Integer.parseInt(arguments[2]));
        final int mostUnconfirmed = Integer.parseInt(arguments[3]);
        final int mostInFlight = Integer.parseInt(arguments[4]);
        final long warmupNs = (long) (Double.parseDouble(arguments[5]) * 1e9);
        final long durationNs = (long) (Double.parseDouble(arguments[6]) * 1e9);
        final ArtemisLoad load = new ArtemisLoad(mostUnconfirmed, mostInFlight);
        try (ActiveMQConnectionFactory factory = new ActiveMQConnectionFactory(arguments[0]);
            Connection receiving = factory.createConnection();
            Connection sending = factory.createConnection()) {
            final Session reader = receiving.createSession(Session.DUPS_OK_ACKNOWLEDGE);
            reader.createConsumer(reader.createQueue(queue)).setMessageListener(load);
            receiving.start();
            final Session session = sending.createSession(Session.AUTO_ACKNOWLEDGE);
            final MessageProducer producer = session.createProducer(session.createQueue(queue));
            producer.setDeliveryMode(
                Boolean.parseBoolean(arguments[7]) ? DeliveryMode.PERSISTENT : DeliveryMode.NON_PERSISTENT);
            final Sender sender = load.new Sender(session, producer, body, mostUnconfirmed == 1);

            sender.sendFor(warmupNs);
            final long untimed = sender.sent;
            final long startNs = System.nanoTime();
            final long startCpuNs = cpuNs();
            sender.sendFor(durationNs);
            take(load.inFlight, mostInFlight, "delivery");
            final double spanNs = Math.max(durationNs, load.lastArrivalNs - startNs);
            System.out.printf(
                Locale.ROOT,
                "{\"sent\": %d, \"received\": %d, \"lost\": %d, \"duplicated\": %d, "
                    + "\"reordered\": %d, \"deliveries_per_sec\": %f, \"cpu_percent\": %f}%n",
                sender.sent,
                load.received,
                Math.max(0, sender.sent - load.received),
                Math.max(0, load.received - sender.sent),
                load.outOfSequence,
                (load.received - untimed) * 1e9 / spanNs,
                100 * (cpuNs() - startCpuNs) / spanNs);
        }
    }

    private final class Sender {
        private final Session session;
        private final MessageProducer producer;
        private final ByteBuffer body;
        private final boolean waitsOnEach;
        private long sent;

        Sender(
            final Session session,
            final MessageProducer producer,
            final ByteBuffer body,
            final boolean waitsOnEach) {
            this.session = session;
            this.producer = producer;
            this.body = body;
            this.waitsOnEach = waitsOnEach;
        }

        void sendFor(final long durationNs) throws JMSException, InterruptedException {
            for (final long startNs = System.nanoTime(); System.nanoTime() - startNs < durationNs;) {
                take(inFlight, 1, "delivery");
                final BytesMessage message = session.createBytesMessage();
                message.writeBytes(body.putLong(0, sent++).array());
                if (waitsOnEach) {
                    producer.send(message);
                } else {
                    take(unconfirmed, 1, "confirmation");
                    producer.send(message, ArtemisLoad.this);
                }
            }
        }
    }

    @Override
    public void onMessage(final Message message) {
        try {
            if (((BytesMessage) message).readLong() != received++) {
                outOfSequence++;
            }
        } catch (final JMSException error) {
            onException(message, error);
        }
        lastArrivalNs = System.nanoTime();
        inFlight.release();
    }

    @Override
    public void onCompletion(final Message message) {
        unconfirmed.release();
    }

    @Override
    public void onException(final Message message, final Exception error) {
        System.err.println("a message failed: " + error);
        Runtime.getRuntime().halt(1);
    }

    private static void take(final Semaphore permits, final int count, final String awaited)
        throws InterruptedException {
        if (!permits.tryAcquire(count, PATIENCE_S, TimeUnit.SECONDS)) {
            throw new IllegalStateException("a " + awaited + " is " + PATIENCE_S + " s overdue");
        }
    }

    private static long cpuNs() {
        return ProcessHandle.current().info().totalCpuDuration().orElse(Duration.ZERO).toNanos();
    }
}
