import io.ringcast.jms.MulticastMode;
import io.ringcast.jms.Ringcast;
import io.ringcast.jms.RingcastConnectionFactory;
import jakarta.jms.BytesMessage;
import jakarta.jms.Connection;
import jakarta.jms.JMSException;
import jakarta.jms.Message;
import jakarta.jms.MessageConsumer;
import jakarta.jms.Session;
import java.util.Locale;

/**
 * Receives by multicast what one publisher of {@code ringcast perf} sends: {@code URL PATTERN}.
 *
 * <p>It prints a line of JSON once it has subscribed, and its results when the feed has stopped.
 * Only messages that it received after the feed's warm-up count.
 */
public final class QuoteReader {
    private static final long FIRST_WAIT_MS = 30_000;
    private static final long QUIET_MS = 2_000;
    private static final int MESSAGES_PER_CLOCK_READ = 256;

    private QuoteReader() {}

    public static void main(final String[] arguments) throws JMSException {
        final RingcastConnectionFactory factory = new RingcastConnectionFactory(arguments[0]);
        factory.setMulticastMode(MulticastMode.REQUIRE);
        try (Connection connection = factory.createConnection()) {
            final Session session = connection.createSession(Ringcast.NO_ACKNOWLEDGE);
            final MessageConsumer quotes = session.createConsumer(session.createTopic(arguments[1]));
            connection.start();
            System.out.println("{}");
            read(quotes);
        }
    }

    private static void read(final MessageConsumer quotes) throws JMSException {
        // A body starts with its number xor the run's, and the first is number 0.
        final long run = Long.reverseBytes(((BytesMessage) quotes.receive(FIRST_WAIT_MS)).readLong());
        long next = 1;
        long received = 0;
        long outOfSequence = 0;
        long startNs = 0;
        long startCpuNs = 0;
        long lastNs = 0;
        for (Message message; (message = quotes.receive(QUIET_MS)) != null;) {
            final BytesMessage quote = (BytesMessage) message;
            final long number = Long.reverseBytes(quote.readLong()) ^ run;
            final boolean isTimed = quote.readLong() != 0;
            if (isTimed) {
                outOfSequence += Math.abs(number - next);
                if (received == 0) {
                    startCpuNs = JmsLoad.cpuNs();
                    startNs = System.nanoTime();
                }
                if (++received % MESSAGES_PER_CLOCK_READ == 0) {
                    lastNs = System.nanoTime();
                }
            }
            next = number + 1;
        }
        final double spanNs = Math.max(1, lastNs - startNs);
        System.out.printf(
            Locale.ROOT,
            "{\"received\": %d, \"next\": %d, \"out_of_sequence\": %d, "
                + "\"deliveries_per_sec\": %f, \"cpu_percent\": %f}%n",
            received,
            next,
            outOfSequence,
            (received - received % MESSAGES_PER_CLOCK_READ) * 1e9 / spanNs,
            100 * (JmsLoad.cpuNs() - startCpuNs) / spanNs);
    }
}
