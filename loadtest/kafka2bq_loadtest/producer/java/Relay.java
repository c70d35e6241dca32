import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.util.Map;
import java.util.concurrent.atomic.AtomicLong;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Sends the keys and values on stdin, each after its length, to a topic. Arguments: SERVERS TOPIC. */
public class Relay {
    public static void main(String[] arguments) throws IOException {
        String topic = arguments[1];
        // The long window makes the mean size of a batch cover the whole run.
        Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0], "metrics.sample.window.ms", 3_600_000);
        var acknowledged = new AtomicLong();
        Callback count = (metadata, error) -> {
            if (error != null) {
                error.printStackTrace();
                Runtime.getRuntime().halt(1);
            }
            acknowledged.incrementAndGet();
        };

        try (var producer = new KafkaProducer<>(settings, new ByteArraySerializer(), new ByteArraySerializer())) {
            producer.partitionsFor(topic);
            System.out.println("ready");
            var input = new DataInputStream(new BufferedInputStream(System.in));
            try {
                while (true) {
                    producer.send(new ProducerRecord<>(topic, sized(input), sized(input)), count);
                }
            } catch (EOFException end) {
                producer.flush();
            }
            long batches = Math.round(metric(producer, "byte-total") / metric(producer, "batch-size-avg"));
            System.out.println("{\"acknowledged\": " + acknowledged + ", \"batches\": " + batches + "}");
        }
    }

    private static byte[] sized(DataInputStream input) throws IOException {
        byte[] data = new byte[input.readInt()];
        input.readFully(data);
        return data;
    }

    private static double metric(KafkaProducer<?, ?> producer, String name) {
        return producer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals(name))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .sum();
    }
}
